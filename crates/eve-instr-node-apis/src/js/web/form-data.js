const digests = require("../native/digests");
const { completeClasses } = require("../errors");
const { Blob, File } = require("./blob");
const { Pairs } = require("./pairs");

/** @type {(value: unknown, filename?: string) => string | InstanceType<typeof File>} */
function convert(value, filename) {
  if (!(value instanceof Blob)) return `${value}`.toWellFormed();
  if (value instanceof File && filename === undefined) return value;
  return new File([value], filename ?? "blob", { type: value.type });
}

class FormData extends Pairs {
  constructor() {
    super([], convert);
  }
}

const withCrlf = (/** @type {string} */ text) => text.replace(/\r\n?|\n/g, "\r\n");
const quoted = (/** @type {string} */ text) => `"${text.replace(/[\r\n"]/g, encodeURIComponent)}"`;

/**
 * `form` as a `multipart/form-data` body.
 * @param {FormData} form
 */
function toMultipart(form) {
  const boundary = `----formdata-${digests.random(16).toHex()}`;
  const parts = [...form].flatMap(([name, value]) => {
    const head = `--${boundary}\r\nContent-Disposition: form-data; name=${quoted(withCrlf(name))}`;
    if (typeof value === "string") return [`${head}\r\n\r\n${withCrlf(value)}\r\n`];
    const type = value.type || "application/octet-stream";
    return [
      `${head}; filename=${quoted(value.name)}\r\nContent-Type: ${type}\r\n\r\n`,
      value,
      "\r\n",
    ];
  });
  return new Blob([...parts, `--${boundary}--\r\n`], {
    type: `multipart/form-data; boundary=${boundary}`,
  });
}

completeClasses(FormData);

module.exports = { FormData, toMultipart };
