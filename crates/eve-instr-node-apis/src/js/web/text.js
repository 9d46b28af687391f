const codecs = require("../native/codecs");
const { coded, completeClasses } = require("../errors");

class TextEncoder {
  get encoding() {
    return "utf-8";
  }

  encode(text = "") {
    return codecs.encodeUtf8(`${text}`);
  }

  /** @type {(text: string, target: Uint8Array) => { read: number, written: number }} */
  encodeInto(text, target) {
    const bytes = codecs.encodeUtf8(text.slice(0, target.length + 1));
    const written = require("../node/bytes").wholeUtf8(bytes, target.length);
    target.set(bytes.subarray(0, written));
    return { read: codecs.decodeUtf8(bytes.subarray(0, written)).length, written };
  }
}

class TextDecoder {
  /** @type {import("../native/codecs").Decode | undefined} */
  #stream;

  constructor(label = "utf-8", options = {}) {
    const { fatal = false, ignoreBOM = false } = /** @type {Record<string, boolean>} */ (options ?? {});
    const encoding = codecs.encodingName(`${label}`);
    if (!encoding)
      throw coded(
        RangeError,
        "ERR_ENCODING_NOT_SUPPORTED",
        `The "${label}" encoding is not supported`,
      );
    this.encoding = encoding;
    this.fatal = Boolean(fatal);
    this.ignoreBOM = Boolean(ignoreBOM);
  }

  /** @param {unknown} input */
  decode(input = new Uint8Array(), options = {}) {
    const { stream = false } = /** @type {Record<string, boolean>} */ (options ?? {});
    const bytes = require("../node/bytes").binary("input", input);
    const decode = this.#stream ?? codecs.decoder(this.encoding, this.fatal, this.ignoreBOM);
    const text = decode?.(bytes, !stream);
    this.#stream = stream && text !== undefined ? decode : undefined;
    if (text !== undefined) return text;
    const message = `The encoded data was not valid for encoding ${this.encoding}`;
    throw coded(TypeError, "ERR_ENCODING_INVALID_ENCODED_DATA", message);
  }
}

completeClasses(TextDecoder, TextEncoder);

module.exports = { TextDecoder, TextEncoder };
