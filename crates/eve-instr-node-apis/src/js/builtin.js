// Maps the names of Node's modules to scripts.
const system = require("./native/system");
const { coded, complete, missing } = require("./errors");

/** @type {Record<string, () => object>} */
const PROVIDED = {
  "node:async_hooks": () => require("./node/tracing-stubs").asyncHooks,
  "node:buffer": () => {
    const { Blob, File } = require("./web/blob");
    return { ...require("./node/buffer"), Blob, File, atob, btoa };
  },
  "node:console": () => require("./node/console").console,
  "node:crypto": () => require("./node/crypto"),
  "node:diagnostics_channel": () => require("./node/tracing-stubs").diagnosticsChannel,
  "node:events": () => require("./node/events").EventEmitter,
  "node:fs": () => require("./node/fs"),
  "node:fs/promises": () => require("./node/fs").promises,
  "node:os": () => require("./node/os"),
  "node:path": () => require("./node/path"),
  "node:path/posix": () => builtin("path"),
  "node:perf_hooks": () => ({ ...require("./web/performance") }),
  "node:process": () => require("./node/process").process,
  "node:string_decoder": () => require("./node/string-decoder"),
  "node:timers": () => ({ ...require("./node/timers"), promises: builtin("timers/promises") }),
  "node:timers/promises": () => require("./node/timers-promises"),
  "node:tty": () => ({ isatty: () => false }),
  "node:url": () => ({ ...require("./web/url"), ...require("./node/file-url") }),
  "node:util": () => require("./node/util"),
  "node:util/types": () => require("./node/util").types,
};

/** @type {Map<string, object>} */
const modules = new Map();

/**
 * @param {string} specifier
 * @returns {object}
 */
function builtin(specifier) {
  const name = system.moduleName(specifier);
  if (!name)
    throw coded(Error, "ERR_UNKNOWN_BUILTIN_MODULE", `No such built-in module: ${specifier}`);
  // The stub for a module that is wholly unsupported is callable, as `assert` and `stream` are.
  const exports = modules.get(name) ?? complete(name, PROVIDED[name]?.() ?? missing(name));
  modules.set(name, exports);
  return exports;
}

module.exports = {
  builtin,
  navigator: complete("navigator", { userAgent: "Node.js/24", language: "en-US" }),
  // Packages subclass these globals as they load, even if they never use them.
  ReadableStream: missing("ReadableStream"),
  TextDecoderStream: missing("TextDecoderStream"),
  TransformStream: missing("TransformStream"),
  WebSocket: missing("WebSocket"),
  WritableStream: missing("WritableStream"),
};
