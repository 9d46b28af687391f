// Errors with Node's `code`s, and stubs that throw when an unsupported API is used.
const system = require("./native/system");

/**
 * @param {new (message: string) => Error} Kind
 * @param {string} code
 * @param {string} message
 */
const coded = (Kind, code, message) => Object.assign(new Kind(message), { code });

/**
 * The error for an unsupported API. Rust is notified too, since code may catch the error.
 * @param {string} what
 * @param {boolean} [isFatal] Whether to fail the job, since code that caught the error would wait for ever.
 */
function unsupported(what, isFatal = false) {
  const message = `${what} is not supported by eve-instr; try \`--engine node\``;
  const error = coded(Error, system.refusalCode, message);
  system.refused(message, String(error.stack), isFatal);
  return error;
}

/** The stubs that `missing` has made. */
const stubs = new WeakSet();

/**
 * @param {string} name
 * @param {string} expected
 * @param {unknown} value
 */
function wrongType(name, expected, value) {
  // The real value behind a stub might have had the right type.
  if (typeof value === "function" && stubs.has(value)) return unsupported(value.name);
  const received = value === null || value === undefined ? value : `type ${typeof value}`;
  const message = `The "${name}" argument must be ${expected}. Received ${received}`;
  return coded(TypeError, "ERR_INVALID_ARG_TYPE", message);
}

/** @type {(name: string, type: "function" | "number" | "string", value: unknown) => void} */
function checkType(name, type, value) {
  if (typeof value !== type) throw wrongType(name, `of type ${type}`, value);
}

/** @param {string} name */
const outOfRange = (name) =>
  coded(RangeError, "ERR_OUT_OF_RANGE", `The value of "${name}" is out of range`);

/** @type {(owner: string, name: string) => Error} */
const unsupportedOption = (owner, name) => unsupported(`The option "${name}" of ${owner}`);

/**
 * @param {string} owner
 * @param {object | null | undefined} options
 * @param {string[]} names Options that must not be turned on.
 */
function refuseOptions(owner, options, names) {
  for (const name of names) {
    const value = options && Reflect.get(options, name);
    if (value !== undefined && value !== null && value !== false) {
      throw unsupportedOption(owner, name);
    }
  }
}

/** Keys that importers and promises probe on any value, so reading one is not a use. */
const PROBED_KEYS = ["then", "__esModule", "default"];

/** @type {ProxyHandler<Function>} */
const REFUSE_MEMBERS = {
  get(target, key, receiver) {
    if (typeof key === "symbol" || key in target || PROBED_KEYS.includes(key)) {
      return Reflect.get(target, key, receiver);
    }
    return missing(`${target.name}.${key}`);
  },
};

/**
 * A stub for an unsupported value of Node's. The stub can be imported, passed on and extended.
 * Calling the stub or one of its members throws, and so does converting either to a primitive.
 * @param {string} name
 * @returns {any}
 */
function missing(name) {
  function refuse() {
    throw unsupported(name);
  }
  Object.defineProperties(refuse, {
    name: { value: name },
    [Symbol.toPrimitive]: { value: refuse },
  });
  const stub = new Proxy(refuse, REFUSE_MEMBERS);
  stubs.add(stub);
  return stub;
}

const membersOf = (/** @type {string} */ owner) => system.members(owner)?.split(" ") ?? [];

/**
 * Gives `target` a stub for each member of Node's `owner` that `target` lacks.
 * @template {object} T
 * @param {string} owner
 * @param {T} target
 */
function complete(owner, target) {
  for (const name of membersOf(owner)) {
    if (!(name in target)) Reflect.set(target, name, missing(`${owner}.${name}`));
  }
  return target;
}

/**
 * Sets each class's `Symbol.toStringTag`, and makes reading an unsupported member an error.
 * @param {Function[]} classes
 */
function completeClasses(...classes) {
  for (const { name: owner, prototype } of classes) {
    Object.defineProperty(prototype, Symbol.toStringTag, { value: owner, configurable: true });
    refuseMembers(`${owner}.prototype`, prototype);
  }
}

/**
 * @param {string} owner
 * @param {object} target
 */
function refuseMembers(owner, target) {
  for (const name of membersOf(owner)) {
    if (name in target) continue;
    const refuse = () => {
      throw unsupported(`${owner}.${name}`);
    };
    /** @type {(this: object, value: unknown) => void} */
    function provide(value) {
      const plain = { writable: true, enumerable: true, configurable: true };
      Object.defineProperty(this, name, { value, ...plain });
    }
    Object.defineProperty(target, name, { get: refuse, set: provide, configurable: true });
  }
}

/** The key of a function's custom `util.promisify` version. */
const PROMISIFIED = Symbol.for("nodejs.util.promisify.custom");
/** The key of an object's custom `inspect` method. */
const INSPECT = Symbol.for("nodejs.util.inspect.custom");

module.exports = {
  INSPECT,
  PROMISIFIED,
  checkType,
  coded,
  complete,
  completeClasses,
  missing,
  outOfRange,
  refuseMembers,
  refuseOptions,
  unsupported,
  unsupportedOption,
  wrongType,
};
