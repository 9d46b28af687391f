const { completeClasses, unsupportedOption } = require("../errors");
const { concat, isBinary, toBytes, toWebText } = require("../node/bytes");

/** The key of a blob's bytes, which a request body reads synchronously. */
const CONTENT = Symbol("content");

/** @typedef {{ type?: string, endings?: string, lastModified?: number }} Options */

/** @type {(part: any) => Bytes} */
function partBytes(part) {
  if (part instanceof Blob) return Reflect.get(part, CONTENT);
  return toBytes(isBinary(part) ? part : `${part}`);
}

class Blob {
  #bytes;
  #type;

  /**
   * @param {Iterable<unknown>} parts
   * @param {Options} options
   */
  constructor(parts = [], options = {}) {
    const { type = "", endings } = options ?? {};
    if (endings === "native") throw unsupportedOption("Blob", "endings");
    this.#bytes = concat(Array.from(parts, partBytes));
    this.#type = /^[ -~]*$/.test(type) ? `${type}`.toLowerCase() : "";
  }

  get [CONTENT]() {
    return this.#bytes;
  }
  get size() {
    return this.#bytes.length;
  }
  get type() {
    return this.#type;
  }
  /** @type {(start?: number, end?: number, type?: string) => Blob} */
  slice(start, end, type) {
    return new Blob([this.#bytes.subarray(start, end)], { type });
  }
  async bytes() {
    return this.#bytes.slice();
  }
  async arrayBuffer() {
    return this.#bytes.slice().buffer;
  }
  async text() {
    return toWebText(this.#bytes);
  }
}

class File extends Blob {
  /**
   * @param {Iterable<unknown>} parts
   * @param {string} name
   * @param {Options} options
   */
  constructor(parts, name, options = {}) {
    super(parts, options);
    this.name = `${name}`;
    this.lastModified = options?.lastModified ?? Date.now();
  }
}

completeClasses(Blob, File);

module.exports = { Blob, File, partBytes };
