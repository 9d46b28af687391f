const { INSPECT, checkType, complete, outOfRange, refuseMembers, wrongType } = require("../errors");
const { concat, encodingName, isEncoding, toBytes, toText, wholeUtf8 } = require("./bytes");

/** @extends {Uint8Array<ArrayBuffer>} */
class NodeBuffer extends Uint8Array {
  /**
   * @override
   * @param {string} [encoding]
   */
  toString(encoding, start = 0, end = this.length) {
    return toText(this.subarray(Math.max(start, 0), Math.max(end, 0)), encoding);
  }

  toJSON() {
    return { type: "Buffer", data: [...this] };
  }

  /**
   * @override
   * @param {number} [start]
   * @param {number} [end]
   */
  slice(start, end) {
    return this.subarray(start, end);
  }

  /** @param {Uint8Array} other */
  equals(other) {
    return compare(this, other) === 0;
  }

  /** @param {Uint8Array} other */
  compare(other, otherStart = 0, otherEnd = other.length, start = 0, end = this.length) {
    return compare(this.subarray(start, end), other.subarray(otherStart, otherEnd));
  }

  /** @param {Uint8Array} target */
  copy(target, offset = 0, start = 0, end = this.length) {
    const part = this.subarray(start, end).subarray(0, Math.max(target.length - offset, 0));
    if (part.length > 0) target.set(part, offset);
    return part.length;
  }

  /**
   * @param {string} text
   * @param {any[]} rest Offset, length and encoding; each is optional.
   */
  write(text, ...rest) {
    const [encoding, offset = 0, length = Infinity] = encodingFirst(rest);
    if (offset < 0 || offset > this.length) throw outOfRange("offset");
    const bytes = toBytes(text, encoding);
    let end = Math.min(bytes.length, length, this.length - offset);
    // Never write a partial character.
    const name = encodingName(encoding);
    if (name === "utf8") end = wholeUtf8(bytes, end);
    else if (name === "utf16le") end &= ~1;
    this.set(bytes.subarray(0, end), offset);
    return end;
  }

  /**
   * @override
   * @param {unknown} value
   * @param {any[]} rest Start, end and encoding; each is optional.
   */
  fill(value, ...rest) {
    const [encoding, start = 0, end = this.length] = encodingFirst(rest);
    const pattern = needle(value, encoding);
    for (let index = start; index < end; index++)
      this[index] = pattern[(index - start) % pattern.length];
    return this;
  }

  /** @override @type {(value: unknown, ...rest: any[]) => number} */
  indexOf(value, ...rest) {
    const [encoding, from = 0] = encodingFirst(rest);
    const start = from < 0 ? from + this.length : from;
    return search(this, needle(value, encoding), start);
  }

  /** @override @type {(value: unknown, ...rest: any[]) => number} */
  lastIndexOf(value, ...rest) {
    const [encoding, from = this.length] = encodingFirst(rest);
    const start = from < 0 ? from + this.length : from;
    return searchBack(this, needle(value, encoding), start);
  }

  /** @override @type {(value: unknown, ...rest: any[]) => boolean} */
  includes(value, ...rest) {
    return this.indexOf(value, ...rest) >= 0;
  }

  [INSPECT]() {
    const shown = this.subarray(0, 50)
      .toHex()
      .replace(/..(?!$)/g, "$& ");
    const more = this.length - 50;
    return `<Buffer ${shown}${more > 0 ? ` ... ${more} more byte${more > 1 ? "s" : ""}` : ""}>`;
  }
}

/**
 * @param {any[]} values Numbers, then perhaps an encoding.
 * @returns {[string, ...(number | undefined)[]]}
 */
function encodingFirst(values) {
  return typeof values.at(-1) === "string"
    ? [values.at(-1), ...values.slice(0, -1)]
    : ["utf8", ...values];
}

/** @type {(value: unknown, encoding: string) => Uint8Array} */
const needle = (value, encoding) =>
  typeof value === "number" ? Uint8Array.of(value) : toBytes(value, encoding);

/** The first search window, in bytes. It doubles on each miss, so a nearby match copies few bytes to Rust. */
const FIRST_WINDOW = 64;

/** @type {(bytes: Uint8Array, sought: Uint8Array, from: number) => number} */
function search(bytes, sought, from) {
  const start = Math.min(Math.max(Math.trunc(from) || 0, 0), bytes.length);
  for (let size = sought.length + FIRST_WINDOW; ; size *= 2) {
    const found = require("../native/codecs").find(bytes.subarray(start, start + size), sought);
    if (found !== undefined) return start + found;
    if (start + size >= bytes.length) return -1;
  }
}

/** @type {typeof search} */
function searchBack(bytes, sought, from) {
  const last = Number.isNaN(+from) ? bytes.length : Math.trunc(from);
  if (last < 0) return sought.length === 0 ? 0 : -1;
  const end = Math.min(last + sought.length, bytes.length);
  for (let size = sought.length + FIRST_WINDOW; ; size *= 2) {
    const start = Math.max(end - size, 0);
    const found = require("../native/codecs").findLast(bytes.subarray(start, end), sought);
    if (found !== undefined) return start + found;
    if (start === 0) return -1;
  }
}

/** @type {(left: Uint8Array, right: Uint8Array) => number} */
function compare(left, right) {
  if (!(right instanceof Uint8Array))
    throw wrongType("otherBuffer", "a Buffer or Uint8Array", right);
  const index = left.findIndex((byte, at) => byte !== right[at]);
  const differsWithin = index >= 0 && index < right.length;
  return Math.sign(differsWithin ? left[index] - right[index] : left.length - right.length);
}

/** @param {Bytes} bytes */
const view = (bytes) => new NodeBuffer(bytes.buffer, bytes.byteOffset, bytes.length);

/** @type {(value: any, encodingOrOffset?: any, length?: number) => NodeBuffer} */
function from(value, encodingOrOffset, length) {
  if (typeof value === "string") {
    return view(toBytes(value, typeof encodingOrOffset === "string" ? encodingOrOffset : null));
  }
  if (value instanceof ArrayBuffer) return new NodeBuffer(value, encodingOrOffset, length);
  if (value instanceof String) return from(value.valueOf(), encodingOrOffset);
  const items = value?.type === "Buffer" ? value.data : value;
  if (typeof items === "object" && items?.length !== undefined) return new NodeBuffer(items);
  throw wrongType("value", "a string, a Buffer, an ArrayBuffer or an array", value);
}

/** @type {(size: number, fill?: unknown, encoding?: string) => NodeBuffer} */
function alloc(size, fill, encoding = "utf8") {
  checkType("size", "number", size);
  if (!(size >= 0)) throw outOfRange("size");
  return fill === undefined ? new NodeBuffer(size) : new NodeBuffer(size).fill(fill, encoding);
}

/**
 * Older packages call this without `new`, which a class would refuse.
 * @type {(value: any, encodingOrOffset?: any, length?: number) => NodeBuffer}
 */
const construct = function Buffer(value, encodingOrOffset, length) {
  return typeof value === "number" ? alloc(value) : from(value, encodingOrOffset, length);
};

const Buffer = Object.assign(construct, {
  prototype: NodeBuffer.prototype,
  poolSize: 8192,
  from,
  of: (/** @type {number[]} */ ...bytes) => from(bytes),
  alloc,
  allocUnsafe: (/** @type {number} */ size) => alloc(size),
  allocUnsafeSlow: (/** @type {number} */ size) => alloc(size),
  /** @type {(value: unknown, encoding?: string) => number} */
  byteLength: (value, encoding) => toBytes(value, encoding).length,
  compare,
  /** @type {(chunks: Uint8Array[], length?: number) => NodeBuffer} */
  concat(chunks, length) {
    if (!chunks.every((chunk) => chunk instanceof Uint8Array)) {
      throw wrongType("list", "an array of Buffers or Uint8Arrays", chunks);
    }
    const whole = concat(chunks);
    return new NodeBuffer(length === undefined ? whole.buffer : whole.buffer.transfer(length));
  },
  isBuffer: (/** @type {unknown} */ value) => value instanceof NodeBuffer,
  isEncoding,
  [Symbol.species]: NodeBuffer,
});
NodeBuffer.prototype.constructor = Buffer;

/**
 * Defines `read…` and `write…` for one of `DataView`'s types.
 * @param {string} suffix
 * @param {string} type
 */
function defineNumber(suffix, type) {
  const bits = Number(type.replace(/\D+/, ""));
  const littleEndian = suffix.endsWith("LE");
  const lowest = type.includes("Int") ? -(2n ** BigInt(bits - 1)) : 0n;
  /** @type {(bytes: Uint8Array, offset: number) => any} */
  const at = (bytes, offset) => {
    if (!Number.isInteger(offset) || offset < 0 || offset + bits / 8 > bytes.length)
      throw outOfRange("offset");
    return new DataView(bytes.buffer, bytes.byteOffset + offset);
  };
  /** @this {Uint8Array} */
  function read(offset = 0) {
    return at(this, offset)[`get${type}`](0, littleEndian);
  }
  /** @type {(this: Uint8Array, value: number | bigint, offset?: number) => number} */
  function write(value, offset = 0) {
    const fits = !(value < lowest || value >= lowest + 2n ** BigInt(bits));
    if (!fits && !type.startsWith("Float")) throw outOfRange("value");
    at(this, offset)[`set${type}`](0, value, littleEndian);
    return offset + bits / 8;
  }
  for (const name of [suffix, suffix.replace("UInt", "Uint")]) {
    Object.assign(NodeBuffer.prototype, { [`read${name}`]: read, [`write${name}`]: write });
  }
}

for (const name of "Int8 UInt8 Int16 UInt16 Int32 UInt32 BigInt64 BigUInt64 Float Double".split(
  " ",
)) {
  const type = { Float: "Float32", Double: "Float64" }[name] ?? name.replace("UInt", "Uint");
  for (const order of name.endsWith("8") ? [""] : ["BE", "LE"]) defineNumber(name + order, type);
}
Object.assign(NodeBuffer.prototype, { toLocaleString: NodeBuffer.prototype.toString });
refuseMembers("Buffer.prototype", NodeBuffer.prototype);

module.exports = { Buffer: complete("Buffer", Buffer) };
