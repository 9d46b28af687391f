const system = require("../native/system");
const { PROMISIFIED, checkType, complete } = require("../errors");
const { TextDecoder, TextEncoder } = require("../web/text");
const { format, inspect } = require("./inspect");

/** @param {Callback} original */
function promisify(original) {
  checkType("original", "function", original);
  /** @type {(this: unknown, ...values: unknown[]) => Promise<unknown>} */
  function promised(...values) {
    return new Promise((resolve, reject) => {
      /** @type {Callback} */
      const done = (error, value) => (error ? reject(error) : resolve(value));
      original.call(this, ...values, done);
    });
  }
  return Reflect.get(original, PROMISIFIED) ?? promised;
}

/** @type {(Child: Function, Parent: Function) => void} */
function inherits(Child, Parent) {
  Object.defineProperty(Child, "super_", { value: Parent, writable: true, configurable: true });
  Object.setPrototypeOf(Child.prototype, Parent.prototype);
}

/** @type {(original: Function, message: string) => Function} */
function deprecate(original, message) {
  let warned = false;
  const warn = () => {
    if (!warned) system.print(`DeprecationWarning: ${message}\n`);
    warned = true;
  };
  return new Proxy(original, {
    apply: (...call) => (warn(), Reflect.apply(...call)),
    construct: (...call) => (warn(), Reflect.construct(...call)),
  });
}

/** @param {string} section */
function debuglog(section) {
  const wanted = (system.variable("NODE_DEBUG") ?? "").toUpperCase().split(",");
  const enabled = wanted.includes(section.toUpperCase());
  /** @type {Callback} */
  const log = (...values) =>
    enabled && system.print(`${section.toUpperCase()} ${system.pid}: ${format(...values)}\n`);
  return Object.assign(log, { enabled });
}

/** @type {Record<string, (value: unknown) => boolean>} */
const types = {
  isNativeError: Error.isError,
  isArrayBufferView: ArrayBuffer.isView,
  isTypedArray: (value) => ArrayBuffer.isView(value) && !(value instanceof DataView),
  isAnyArrayBuffer: (value) => value instanceof ArrayBuffer || value instanceof SharedArrayBuffer,
  isAsyncFunction: (value) =>
    typeof value === "function" && value.constructor.name.startsWith("Async"),
};
for (const Class of [
  ArrayBuffer,
  DataView,
  Date,
  Map,
  Promise,
  RegExp,
  Set,
  Uint8Array,
  WeakMap,
  WeakSet,
]) {
  types[`is${Class.name}`] = (value) => value instanceof Class;
}

module.exports = {
  TextDecoder,
  TextEncoder,
  debuglog,
  deprecate,
  format,
  inherits,
  inspect,
  isArray: Array.isArray,
  parseEnv: (/** @type {string} */ text) => Object.fromEntries(system.parseEnv(text)),
  promisify: Object.assign(promisify, { custom: PROMISIFIED }),
  types: complete("node:util/types", types),
};
