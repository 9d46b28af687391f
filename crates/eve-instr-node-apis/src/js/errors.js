// Node's coded errors, and the refusals of what is not provided.
const system = require("./native/system");

/**
 * @param {new (message: string) => Error} Kind
 * @param {string} code
 * @param {string} message
 */
const coded = (Kind, code, message) => Object.assign(new Kind(message), { code });

/**
 * The host is told as well, since the error may be caught.
 * @param {string} what
 * @param {boolean} [strands] Whether code that caught it would be left waiting in vain.
 */
function unsupported(what, strands = false) {
  const message = `${what} is not supported by eve-instr; try \`--engine node\``;
  const error = coded(Error, "ERR_NOT_SUPPORTED", message);
  system.refused(message, String(error.stack), strands);
  return error;
}

/** What `missing` has made. */
const standIns = new WeakSet();

/**
 * @param {string} name
 * @param {string} expected
 * @param {unknown} value
 */
function wrongType(name, expected, value) {
  // The value might have had the right type in Node.
  if (typeof value === "function" && standIns.has(value)) return unsupported(value.name);
  const received = value === null || value === undefined ? value : `type ${typeof value}`;
  const message = `The "${name}" argument must be ${expected}. Received ${received}`;
  return coded(TypeError, "ERR_INVALID_ARG_TYPE", message);
}

/** @param {string} name */
const outOfRange = (name) =>
  coded(RangeError, "ERR_OUT_OF_RANGE", `The value of "${name}" is out of range`);

/**
 * @param {string} owner
 * @param {object | null | undefined} options
 * @param {string[]} names Options that must not be turned on.
 */
function refuseOptions(owner, options, names) {
  for (const name of names) {
    const value = options && Reflect.get(options, name);
    if (value !== undefined && value !== null && value !== false) {
      throw unsupported(`The option "${name}" of ${owner}`);
    }
  }
}

/** What importers, promises and subclasses read of a value without using it. */
const HARMLESS = ["then", "__esModule", "default"];

/** @type {ProxyHandler<Function>} */
const REFUSE_MEMBERS = {
  get(target, key, receiver) {
    if (typeof key === "symbol" || key in target || HARMLESS.includes(key)) {
      return Reflect.get(target, key, receiver);
    }
    return missing(`${target.name}.${key}`);
  },
};

/**
 * Stands in for a value that Node has. It can be imported, passed on and extended, and throws
 * when it or a member is called or turned into a primitive.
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
  const standIn = new Proxy(refuse, REFUSE_MEMBERS);
  standIns.add(standIn);
  return standIn;
}

/**
 * Gives `target` a stand-in for each member that it lacks and Node's `owner` has.
 * @template {object} T
 * @param {string} owner
 * @param {T} target
 */
function complete(owner, target) {
  for (const name of system.members(owner)?.split(" ") ?? []) {
    if (!(name in target)) Reflect.set(target, name, missing(`${owner}.${name}`));
  }
  return target;
}

/**
 * Names the instances of each class, and makes it an error to read a member that only Node's have.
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
  for (const name of system.members(owner)?.split(" ") ?? []) {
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

/** The key of an object's own way of being shown by `inspect`. */
const INSPECT = Symbol.for("nodejs.util.inspect.custom");

module.exports = {
  INSPECT,
  coded,
  complete,
  completeClasses,
  missing,
  outOfRange,
  refuseMembers,
  refuseOptions,
  unsupported,
  wrongType,
};
