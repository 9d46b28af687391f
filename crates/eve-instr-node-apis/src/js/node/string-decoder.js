// `StringDecoder`, which holds back the bytes of a character that a chunk ends in the middle of.
const { concat, encodingName, toBytes, toText } = require("./bytes");

/** @param {Uint8Array} bytes */
function incompleteUtf8(bytes) {
  for (let count = 1; count <= Math.min(3, bytes.length); count++) {
    const leadingOnes = Math.clz32(~(bytes[bytes.length - count] << 24));
    if (leadingOnes !== 1) return leadingOnes > count && leadingOnes <= 4 ? count : 0;
  }
  return 0;
}

/** @param {Uint8Array} bytes */
function incompleteUtf16(bytes) {
  const odd = bytes.length % 2;
  const endsInHighSurrogate = bytes[bytes.length - odd - 1] >> 2 === 0xd8 >> 2;
  return endsInHighSurrogate ? odd + 2 : odd;
}

/**
 * For each encoding, how many bytes at the end must wait for the next chunk.
 * @type {Record<string, ((bytes: Uint8Array) => number) | undefined>}
 */
const INCOMPLETE = {
  utf8: incompleteUtf8,
  utf16le: incompleteUtf16,
  base64: (bytes) => bytes.length % 3,
  base64url: (bytes) => bytes.length % 3,
};

const PENDING = Symbol("pending");

/** @typedef {{ encoding: string, [PENDING]: Uint8Array, write(chunk: unknown): string }} Decoder */

/**
 * Not a class, since older packages inherit with `StringDecoder.call(this)`.
 * @this {Decoder}
 * @param {string} [encoding]
 */
function StringDecoder(encoding) {
  this.encoding = encodingName(encoding);
  this[PENDING] = new Uint8Array();
}

Object.assign(StringDecoder.prototype, {
  /** @type {(this: Decoder, chunk: unknown) => string} */
  write(chunk) {
    if (typeof chunk === "string") return chunk;
    const bytes = concat([this[PENDING], toBytes(chunk)]);
    const end = bytes.length - (INCOMPLETE[this.encoding]?.(bytes) ?? 0);
    this[PENDING] = bytes.slice(end);
    return toText(bytes.subarray(0, end), this.encoding);
  },

  /** @type {(this: Decoder, chunk?: unknown) => string} */
  end(chunk) {
    const text = (chunk === undefined ? "" : this.write(chunk)) + toText(this[PENDING], this.encoding);
    this[PENDING] = new Uint8Array();
    return text;
  },
});

module.exports = { StringDecoder };
