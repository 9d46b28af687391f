// The body of a request or a response.
const { refuseMembers, unsupported } = require("../errors");
const { concat, isBinary, toBytes, toWebText } = require("../node/bytes");

/**
 * A lazy linked list of chunks, which ends in `undefined`. Cloned bodies share the list, and a
 * chunk is freed once every reader has passed it.
 * @typedef {() => Promise<{ chunk: Bytes, next: Chain } | undefined>} Chain
 */

/**
 * @param {() => Promise<Bytes | undefined>} read
 * @returns {Chain}
 */
function chain(read) {
  /** @type {ReturnType<Chain> | undefined} */
  let link;
  return () => (link ??= read().then((chunk) => chunk && { chunk, next: chain(read) }));
}

/** @type {Chain} */
const END = async () => undefined;

/** The part of `ReadableStream` that reads a body. */
class BodyStream {
  #next;
  #locked = false;
  #used = false;

  /** @param {Chain} next */
  constructor(next) {
    this.#next = next;
  }

  /** @param {BodyStream} stream */
  static isUsed(stream) {
    return stream.#used;
  }

  /** @param {BodyStream} stream */
  static copy(stream) {
    if (stream.#used || stream.#locked)
      throw new TypeError("Body is unusable: Body has already been read");
    return new BodyStream(stream.#next);
  }

  get locked() {
    return this.#locked;
  }

  async cancel() {
    this.#used = true;
    this.#next = END;
  }

  /** @param {{ mode?: string }} [options] */
  getReader(options) {
    if (options?.mode) throw unsupported(`A body reader in the mode "${options.mode}"`);
    if (this.#locked) throw new TypeError("Invalid state: ReadableStream is locked");
    this.#locked = true;
    const read = async () => {
      this.#used = true;
      const pending = this.#next();
      this.#next = async () => (await pending)?.next();
      const link = await pending;
      return link ? { done: false, value: link.chunk.slice() } : { done: true, value: undefined };
    };
    return { read, cancel: () => this.cancel(), releaseLock: () => void (this.#locked = false) };
  }

  async *[Symbol.asyncIterator]() {
    const reader = this.getReader();
    try {
      for (let { value } = await reader.read(); value; { value } = await reader.read()) yield value;
    } finally {
      reader.cancel();
      reader.releaseLock();
    }
  }
}

refuseMembers("ReadableStream.prototype", BodyStream.prototype);

/**
 * The bytes of `content`, and its default content type.
 * @param {any} content
 * @returns {[Bytes, string?]}
 */
function encode(content) {
  if (isBinary(content)) return [toBytes(content).slice()];
  switch (content[Symbol.toStringTag]) {
    case "URLSearchParams":
      return [toBytes(`${content}`), "application/x-www-form-urlencoded;charset=UTF-8"];
    case "FormData":
      return encode(require("./form-data").toMultipart(content));
    case "Blob":
    case "File":
      return [require("./blob").partBytes(content), content.type];
    default:
      if (content[Symbol.asyncIterator]) throw unsupported("A body made from an async iterable");
      return [toBytes(`${content}`), "text/plain;charset=UTF-8"];
  }
}

class Body {
  /** @type {BodyStream | null} */
  #stream = null;
  #headers;

  /**
   * @param {unknown} content
   * @param {InstanceType<typeof import("./headers").Headers>} headers Gets a `content-type` if it has none.
   */
  constructor(content, headers) {
    this.#headers = headers;
    if (content instanceof BodyStream) {
      this.#stream = content;
    } else if (content !== undefined && content !== null) {
      const [chunk, type] = encode(content);
      this.#stream = new BodyStream(async () => ({ chunk, next: END }));
      if (type && !headers.has("content-type")) headers.set("content-type", type);
    }
  }

  get headers() {
    return this.#headers;
  }
  get body() {
    return this.#stream;
  }
  get bodyUsed() {
    return this.#stream !== null && BodyStream.isUsed(this.#stream);
  }

  async bytes() {
    if (!this.#stream) return new Uint8Array();
    const unread = BodyStream.copy(this.#stream);
    this.#stream.getReader().cancel();
    return concat(await Array.fromAsync(unread));
  }
  async arrayBuffer() {
    return (await this.bytes()).buffer;
  }
  async text() {
    return toWebText(await this.bytes());
  }
  async json() {
    return JSON.parse(await this.text());
  }
  async blob() {
    const type = this.#headers.get("content-type")?.replaceAll("; ", ";");
    return new (require("./blob").Blob)([await this.bytes()], { type });
  }
}

module.exports = { Body, BodyStream, chain };
