const digests = require("../native/digests");
const { coded, completeClasses, outOfRange, unsupported } = require("../errors");
const { crypto, equalInConstantTime } = require("../web/web-crypto");
const { Buffer } = require("./buffer");
const { concat, toBytes } = require("./bytes");

class Hash {
  #compute;
  /** @type {Uint8Array[] | undefined} */
  #chunks;

  /**
   * @param {(data: Uint8Array) => Bytes} compute
   * @param {Uint8Array[]} chunks
   */
  constructor(compute, chunks = []) {
    // Hash empty input now, so that an unknown algorithm throws here and not in `digest`.
    compute(new Uint8Array());
    this.#compute = compute;
    this.#chunks = chunks;
  }

  #open() {
    if (!this.#chunks) throw coded(Error, "ERR_CRYPTO_HASH_FINALIZED", "Digest already called");
    return this.#chunks;
  }

  /** @type {(data: unknown, encoding?: string) => this} */
  update(data, encoding) {
    this.#open().push(toBytes(data, encoding).slice());
    return this;
  }

  copy() {
    return new Hash(this.#compute, [...this.#open()]);
  }

  /** @param {string} [encoding] */
  digest(encoding) {
    const result = Buffer.from(this.#compute(concat(this.#open())).buffer);
    this.#chunks = undefined;
    return Buffer.isEncoding(encoding) ? result.toString(encoding) : result;
  }
}

completeClasses(Hash);

/** @type {(algorithm: string, compute: (name: string, data: Uint8Array) => Bytes | undefined) => Hash} */
function hasher(algorithm, compute) {
  const name = algorithm.toLowerCase().replace(/^(rsa-)?sha-?(?=\d+$)/, "sha");
  return new Hash((data) => {
    const result = compute(name, data);
    if (!result) throw unsupported(`The algorithm "${algorithm}"`);
    return result;
  });
}

const createHash = (/** @type {string} */ algorithm) => hasher(algorithm, digests.hash);

/** @type {(algorithm: string, key: unknown, options?: { encoding?: string }) => Hash} */
function createHmac(algorithm, key, options) {
  const secret = toBytes(key, options?.encoding).slice();
  return hasher(algorithm, (name, data) => digests.sign(name, secret, data));
}

/**
 * Lets `produce` take a callback as its last argument.
 * @param {(...values: any[]) => unknown} produce
 */
const withCallback =
  (produce) =>
  (/** @type {unknown[]} */ ...values) => {
    const done = values.at(-1);
    if (typeof done !== "function") return produce(...values);
    const result = produce(...values.slice(0, -1));
    return queueMicrotask(() => done(null, result));
  };

/** @type {<T>(target: T, offset?: number, size?: number) => T} */
function randomFillSync(target, offset = 0, size) {
  const width = Object(target).BYTES_PER_ELEMENT ?? 1;
  const bytes = toBytes(target);
  const end = size === undefined ? bytes.length : (offset + size) * width;
  if (offset < 0 || offset * width > end || end > bytes.length) throw outOfRange("size + offset");
  const part = bytes.subarray(offset * width, end);
  part.set(digests.random(part.length));
  return target;
}

/** @param {number[]} bounds An optional inclusive minimum, then an exclusive maximum. */
function randomInt(...bounds) {
  const [min, max] = bounds.length > 1 ? bounds : [0, bounds[0]];
  const range = max - min;
  if (![min, max].every(Number.isSafeInteger) || range <= 0 || range >= 2 ** 48)
    throw outOfRange("max");
  // Rejection sampling: a draw past the last whole multiple of the range would favour small results.
  const limit = 2 ** 48 - (2 ** 48 % range);
  for (;;) {
    const drawn = parseInt(digests.random(6).toHex(), 16);
    if (drawn < limit) return min + (drawn % range);
  }
}

/** @type {(left: ArrayBufferView, right: ArrayBufferView) => boolean} */
function timingSafeEqual(left, right) {
  if (left.byteLength === undefined || left.byteLength !== right.byteLength) {
    throw coded(
      RangeError,
      "ERR_CRYPTO_TIMING_SAFE_EQUAL_LENGTH",
      "Input buffers must have the same byte length",
    );
  }
  return equalInConstantTime(toBytes(left), toBytes(right));
}

module.exports = {
  createHash,
  createHmac,
  getRandomValues: crypto.getRandomValues,
  /** @type {(algorithm: string, data: unknown, encoding?: string) => unknown} */
  hash: (algorithm, data, encoding = "hex") => createHash(algorithm).update(data).digest(encoding),
  randomBytes: withCallback((size) => randomFillSync(Buffer.alloc(size))),
  randomFill: withCallback(randomFillSync),
  randomFillSync,
  randomInt: withCallback(randomInt),
  randomUUID: crypto.randomUUID,
  subtle: crypto.subtle,
  timingSafeEqual,
  webcrypto: crypto,
};
