// The functions of `node:url` that convert between paths and `file:` URLs.
const { coded, refuseOptions } = require("../errors");
const { URL } = require("../web/url");

/** @type {(input: unknown, options?: object) => string} */
function fileURLToPath(input, options) {
  refuseOptions("fileURLToPath", options, ["windows"]);
  const { protocol, hostname, pathname } = new URL(input);
  if (protocol !== "file:")
    throw coded(TypeError, "ERR_INVALID_URL_SCHEME", "The URL must be of scheme file");
  if (hostname)
    throw coded(
      TypeError,
      "ERR_INVALID_FILE_URL_HOST",
      'File URL host must be "localhost" or empty',
    );
  if (/%2f/i.test(pathname)) {
    throw coded(
      TypeError,
      "ERR_INVALID_FILE_URL_PATH",
      "File URL path must not include encoded / characters",
    );
  }
  return decodeURIComponent(pathname);
}

/** @type {(path: string, options?: object) => InstanceType<typeof URL>} */
function pathToFileURL(path, options) {
  refuseOptions("pathToFileURL", options, ["windows"]);
  const resolved = require("./path").resolve(path);
  const whole = path.endsWith("/") && resolved !== "/" ? `${resolved}/` : resolved;
  const escaped = encodeURI(whole.toWellFormed()).replace(/[?#]/g, encodeURIComponent);
  return new URL(`file://${escaped.replaceAll("~", "%7E")}`);
}

module.exports = { fileURLToPath, pathToFileURL };
