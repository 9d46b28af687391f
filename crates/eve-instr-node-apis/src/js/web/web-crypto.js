const digests = require("../native/digests");
const { complete, unsupported } = require("../errors");
const { binary, toBytes } = require("../node/bytes");

/** @typedef {string | { name: string, hash?: Algorithm }} Algorithm */

const nameOf = (/** @type {Algorithm} */ algorithm) =>
  (typeof algorithm === "string" ? algorithm : algorithm.name).toUpperCase();

/** @param {Algorithm} algorithm */
function hashName(algorithm) {
  const name = nameOf(algorithm);
  if (!/^SHA-(1|256|384|512)$/.test(name)) throw unsupported(`The hash ${name} in crypto.subtle`);
  return name.replace("SHA-", "sha");
}

/** @type {(left: Uint8Array, right: Uint8Array) => boolean} */
const equalInConstantTime = (left, right) =>
  left.length === right.length &&
  left.reduce((bits, byte, index) => bits | (byte ^ right[index]), 0) === 0;

/** @type {WeakMap<object, { hash: string, secret: Uint8Array, usages: string[] }>} */
const keys = new WeakMap();

/** @type {(usage: string, algorithm: Algorithm, key: object, data: unknown) => Bytes} */
function mac(usage, algorithm, key, data) {
  if (nameOf(algorithm) !== "HMAC")
    throw unsupported(`crypto.subtle.${usage} with ${nameOf(algorithm)}`);
  const held = keys.get(key);
  const signature =
    held?.usages.includes(usage) && digests.sign(held.hash, held.secret, binary("data", data));
  if (!signature)
    throw new DOMException(`Unable to use this key to ${usage}`, "InvalidAccessError");
  return signature;
}

const subtle = {
  /** @type {(algorithm: Algorithm, data: unknown) => Promise<ArrayBuffer | undefined>} */
  digest: async (algorithm, data) => digests.hash(hashName(algorithm), binary("data", data))?.buffer,
  /** @type {(format: string, data: unknown, algorithm: Algorithm, extractable: boolean, usages: string[]) => Promise<object>} */
  async importKey(format, data, algorithm, extractable, usages) {
    const hash = typeof algorithm === "object" && algorithm.hash;
    if (format !== "raw" || nameOf(algorithm) !== "HMAC" || !hash) {
      throw unsupported(`crypto.subtle.importKey of a ${format} key for ${nameOf(algorithm)}`);
    }
    const secret = binary("data", data).slice();
    if (secret.length === 0)
      throw new DOMException("Zero-length key is not supported", "DataError");
    const described = { name: "HMAC", hash: { name: nameOf(hash) }, length: secret.length * 8 };
    const key = { type: "secret", extractable, algorithm: described, usages };
    keys.set(key, { hash: hashName(hash), secret, usages: [...usages] });
    return key;
  },
  /** @type {(algorithm: Algorithm, key: object, data: unknown) => Promise<ArrayBuffer>} */
  sign: async (algorithm, key, data) => mac("sign", algorithm, key, data).buffer,
  /** @type {(algorithm: Algorithm, key: object, signature: unknown, data: unknown) => Promise<boolean>} */
  verify: async (algorithm, key, signature, data) =>
    equalInConstantTime(mac("verify", algorithm, key, data), binary("signature", signature)),
};

const crypto = {
  subtle: complete("crypto.subtle", subtle),
  /** @param {ArrayBufferView} array */
  getRandomValues(array) {
    if (!/Int|Uint/.test(Object(array)[Symbol.toStringTag])) {
      throw new DOMException(
        "The data argument must be an integer-type TypedArray",
        "TypeMismatchError",
      );
    }
    if (array.byteLength > 65536) {
      throw new DOMException("The requested length exceeds 65,536 bytes", "QuotaExceededError");
    }
    toBytes(array).set(digests.random(array.byteLength));
    return array;
  },
  randomUUID() {
    const bytes = digests.random(16);
    bytes[6] = (bytes[6] & 0x0f) | 0x40;
    bytes[8] = (bytes[8] & 0x3f) | 0x80;
    return bytes.toHex().replace(/(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
  },
};

module.exports = { crypto, equalInConstantTime };
