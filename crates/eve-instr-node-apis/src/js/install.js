// Defines lazy globals. Every runtime runs this script, so keep it short. The others compile on first use.

/** Each group is a script's name, followed by the globals that the script exports. */
const GLOBALS = `process process,buffer Buffer,console console,url URL URLSearchParams,\
timers setTimeout clearTimeout setInterval clearInterval setImmediate clearImmediate,\
fetch fetch,headers Headers,messages Request Response,blob Blob File,form-data FormData,\
abort AbortController AbortSignal,event-target Event EventTarget,text TextEncoder TextDecoder,\
clone structuredClone,web-crypto crypto,performance performance,intl Intl,\
builtin navigator ReadableStream WritableStream TransformStream TextDecoderStream WebSocket`;

/** Each group is a class's name, followed by the methods that `locale-methods.js` replaces. */
const LOCALE_METHODS = `Array toLocaleString,BigInt toLocaleString,Number toLocaleString,\
Date toLocaleString toLocaleDateString toLocaleTimeString,TypedArray toLocaleString,\
String localeCompare toLocaleLowerCase toLocaleUpperCase`;

/**
 * @param {(name: string) => object | Callback} load Returns a group of Rust functions, or a script.
 * @param {string} builtinKey
 */
module.exports = (load, builtinKey) => {
  const { defineProperty } = Object;
  /** @type {Record<string, { exports: any }>} */
  const loaded = { monotonic: { exports: performance } };
  const use = (/** @type {string} */ path) => {
    const name = path.slice(path.lastIndexOf("/") + 1);
    if (!loaded[name]) {
      const unit = { exports: load(name) };
      if (typeof unit.exports === "function") unit.exports(unit, use);
      loaded[name] = unit;
    }
    return loaded[name].exports;
  };
  const set = (/** @type {PropertyKey} */ name, /** @type {unknown} */ value) => {
    defineProperty(globalThis, name, { value, writable: true, configurable: true });
    return value;
  };

  for (const group of GLOBALS.split(",")) {
    const [script, ...names] = group.split(" ");
    const get = (/** @type {string} */ name) => set(name, use(script)[name]);
    for (const name of names) {
      defineProperty(globalThis, name, {
        get: get.bind(null, name),
        set: set.bind(null, name),
        configurable: true,
      });
    }
  }
  for (const group of LOCALE_METHODS.split(",")) {
    const [owner, ...names] = group.split(" ");
    const { prototype } = Reflect.get(globalThis, owner) ?? Object.getPrototypeOf(Uint8Array);
    for (const name of names) {
      prototype[name] = function (/** @type {unknown[]} */ ...values) {
        return use("locale-methods")[owner][name](this, ...values);
      };
    }
  }
  set("global", globalThis);
  set(Symbol.for(builtinKey), (/** @type {string} */ name) => use("builtin").builtin(name));
  // For the parts of Node that the module loader provides, such as `node:module`.
  set(Symbol.for("eve-instr.missing"), (/** @type {string} */ name) => use("errors").missing(name));
};
