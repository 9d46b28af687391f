// Node's string encodings, on plain `Uint8Array`s.
const codecs = require("../native/codecs");
const { coded, wrongType } = require("../errors");

/** @param {Uint8Array | Uint16Array} units */
function fromCharCodes(units) {
  let text = "";
  // Convert in chunks, since the number of arguments to a call is limited.
  for (let start = 0; start < units.length; start += 8192) {
    text += Reflect.apply(String.fromCharCode, null, units.subarray(start, start + 8192));
  }
  return text;
}

/**
 * @template {Uint8Array | Uint16Array} T
 * @param {string} text
 * @param {T} units
 */
function toCharCodes(text, units) {
  for (let index = 0; index < text.length; index++) units[index] = text.charCodeAt(index);
  return units;
}

/**
 * Decodes as Node does: accepts base64 and base64url, skips other characters and stops at padding.
 * @param {string} text
 */
function fromBase64(text) {
  const clean = text
    .split("=", 1)[0]
    .replaceAll("-", "+")
    .replaceAll("_", "/")
    .replace(/[^A-Za-z\d+/]+/g, "");
  return Uint8Array.fromBase64(clean.length % 4 === 1 ? clean.slice(0, -1) : clean);
}

/** @param {string} text */
function fromHex(text) {
  const end = text.search(/[^\da-f]/i);
  return Uint8Array.fromHex(text.slice(0, (end < 0 ? text.length : end) & ~1));
}

const fromLatin1 = (/** @type {string} */ text) => toCharCodes(text, new Uint8Array(text.length));

/** @type {Record<string, [(text: string) => Bytes, (bytes: Uint8Array) => string]>} */
const ENCODINGS = {
  utf8: [codecs.encodeUtf8, codecs.decodeUtf8],
  hex: [fromHex, (bytes) => bytes.toHex()],
  base64: [fromBase64, (bytes) => bytes.toBase64()],
  base64url: [fromBase64, (bytes) => bytes.toBase64({ alphabet: "base64url", omitPadding: true })],
  latin1: [fromLatin1, fromCharCodes],
  ascii: [fromLatin1, (bytes) => fromCharCodes(bytes.map((byte) => byte & 0x7f))],
  utf16le: [
    (text) => new Uint8Array(toCharCodes(text, new Uint16Array(text.length)).buffer),
    (bytes) => fromCharCodes(new Uint16Array(new Uint8Array(bytes).buffer, 0, bytes.length >> 1)),
  ],
};
Object.setPrototypeOf(ENCODINGS, null);
ENCODINGS["utf-8"] = ENCODINGS.utf8;
ENCODINGS.binary = ENCODINGS.latin1;
ENCODINGS["utf-16le"] = ENCODINGS["ucs-2"] = ENCODINGS.ucs2 = ENCODINGS.utf16le;

const isEncoding = (/** @type {unknown} */ name) =>
  typeof name === "string" && name.toLowerCase() in ENCODINGS;

/** @param {string | null | undefined} name */
function encoding(name) {
  const found = ENCODINGS[`${name || "utf8"}`.toLowerCase()];
  if (!found) throw coded(TypeError, "ERR_UNKNOWN_ENCODING", `Unknown encoding: ${name}`);
  return found;
}

/**
 * The canonical name of an encoding, which is its first key in `ENCODINGS`.
 * @param {string} [name]
 */
const encodingName = (name) => String(Object.keys(ENCODINGS).find((key) => ENCODINGS[key] === encoding(name)));

/**
 * Encodes a string, or returns a view of a buffer's bytes without copying.
 * @param {unknown} data
 * @param {string | null} [name]
 * @returns {Bytes}
 */
function toBytes(data, name) {
  if (typeof data === "string") return encoding(name)[0](data);
  if (data instanceof ArrayBuffer) return new Uint8Array(data);
  if (!ArrayBuffer.isView(data))
    throw wrongType("data", "a string, an ArrayBuffer or a view of one", data);
  return new Uint8Array(/** @type {ArrayBuffer} */ (data.buffer), data.byteOffset, data.byteLength);
}

/** @type {(bytes: Uint8Array, name?: string) => string} */
const toText = (bytes, name) => encoding(name)[1](bytes);

/** The web's APIs read text as UTF-8, and drop a byte order mark. */
const toWebText = (/** @type {Uint8Array} */ bytes) => toText(bytes).replace(/^\ufeff/, "");

/**
 * The greatest length, up to `limit`, at which the UTF-8 in `bytes` ends with a whole character.
 * @type {(bytes: Uint8Array, limit: number) => number}
 */
function wholeUtf8(bytes, limit) {
  let end = Math.min(bytes.length, limit);
  while (end > 0 && bytes[end] >> 6 === 2) end--;
  return end;
}

const isBinary = (/** @type {unknown} */ data) =>
  data instanceof ArrayBuffer || ArrayBuffer.isView(data);

/**
 * Like `toBytes`, for the web's APIs, which take no string.
 * @type {(name: string, data: unknown) => Bytes}
 */
function binary(name, data) {
  if (typeof data === "string") throw wrongType(name, "an ArrayBuffer or a view of one", data);
  return toBytes(data);
}

/** @param {Uint8Array[]} chunks */
function concat(chunks) {
  const whole = new Uint8Array(chunks.reduce((sum, chunk) => sum + chunk.length, 0));
  chunks.reduce((offset, chunk) => (whole.set(chunk, offset), offset + chunk.length), 0);
  return whole;
}

module.exports = {
  binary,
  concat,
  encodingName,
  isBinary,
  isEncoding,
  toBytes,
  toText,
  toWebText,
  wholeUtf8,
};
