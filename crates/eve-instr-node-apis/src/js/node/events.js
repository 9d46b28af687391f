const { checkType, coded, refuseMembers, refuseOptions } = require("../errors");

/** @typedef {{ listener: Callback, once: boolean }} Entry */

/**
 * Listeners are stored outside the emitter, since older packages inherit without calling the
 * constructor.
 * @type {WeakMap<object, Map<unknown, Entry[]>>}
 */
const tables = new WeakMap();
/** The `once` entries that have run. An outer `emit` of the same event still lists them. */
const fired = new WeakSet();

/** @param {object} emitter */
function table(emitter) {
  const events = tables.get(emitter) ?? new Map();
  tables.set(emitter, events);
  return /** @type {Map<unknown, Entry[]>} */ (events);
}

/** @type {(emitter: object, name: unknown) => Entry[]} */
const entries = (emitter, name) => table(emitter).get(name) ?? [];

/** @type {(once: boolean, first: boolean) => (this: object, name: unknown, listener: Callback) => object} */
const adder = (once, first) =>
  function (name, listener) {
    checkType("listener", "function", listener);
    methods.emit.call(this, "newListener", name, listener);
    const others = entries(this, name);
    table(this).set(name, others.toSpliced(first ? 0 : others.length, 0, { listener, once }));
    return this;
  };

/** @type {(emitter: object, name: unknown, entry: Entry | undefined) => void} */
function remove(emitter, name, entry) {
  if (!entry) return;
  const rest = entries(emitter, name).filter((other) => other !== entry);
  if (rest.length > 0) table(emitter).set(name, rest);
  else table(emitter).delete(name);
  methods.emit.call(emitter, "removeListener", name, entry.listener);
}

/** @type {(this: object, name: unknown, listener: Callback) => object} */
function off(name, listener) {
  remove(
    this,
    name,
    entries(this, name).findLast((entry) => entry.listener === listener),
  );
  return this;
}

/** @type {Record<string, (this: object, ...values: any[]) => unknown>} */
const methods = {
  on: adder(false, false),
  addListener: adder(false, false),
  once: adder(true, false),
  prependListener: adder(false, true),
  prependOnceListener: adder(true, true),
  off,
  removeListener: off,
  removeAllListeners(only) {
    for (const name of only === undefined ? [...table(this).keys()] : [only]) {
      for (const entry of entries(this, name).toReversed()) remove(this, name, entry);
    }
    return this;
  },
  emit(name, ...values) {
    const current = entries(this, name);
    if (name === "error" && current.length === 0) {
      throw values[0] instanceof Error
        ? values[0]
        : coded(Error, "ERR_UNHANDLED_ERROR", "Unhandled error.");
    }
    for (const entry of current) {
      if (fired.has(entry)) continue;
      if (entry.once) {
        fired.add(entry);
        remove(this, name, entry);
      }
      entry.listener.apply(this, values);
    }
    return current.length > 0;
  },
  listeners(name) {
    return entries(this, name).map(({ listener }) => listener);
  },
  listenerCount(name, only) {
    return entries(this, name).filter(({ listener }) => !only || listener === only).length;
  },
  eventNames() {
    return [...table(this).keys()];
  },
  // A no-op: Node's limit only triggers a warning, which this engine never emits.
  setMaxListeners() {
    return this;
  },
};

/**
 * Not a class, since older packages inherit with `EventEmitter.call(this)`.
 * @param {object} [options]
 */
function EventEmitter(options) {
  refuseOptions("EventEmitter", options, ["captureRejections"]);
}

refuseMembers("EventEmitter.prototype", Object.assign(EventEmitter.prototype, methods));

module.exports = {
  EventEmitter: Object.assign(EventEmitter, { EventEmitter, defaultMaxListeners: 10 }),
};
