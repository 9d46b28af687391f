const { abortError, abortable } = require("../web/abort");
const timers = require("./timers");

/** @typedef {{ signal?: InstanceType<typeof import("../web/abort").AbortSignal> }} Options */

/**
 * @param {(done: () => void) => unknown} start
 * @param {unknown} value
 * @param {Options} options
 */
async function wait(start, value, { signal }) {
  const { promise, resolve } = Promise.withResolvers();
  const timer = start(() => resolve(value));
  try {
    return await abortable({ promise, cancel: () => timers.clearTimeout(timer) }, signal);
  } catch (reason) {
    throw abortError(reason);
  }
}

/** @type {(delay?: number, value?: unknown, options?: Options) => Promise<unknown>} */
const setTimeout = (delay, value, options = {}) =>
  wait((done) => timers.setTimeout(done, delay), value, options);
/** @type {(value?: unknown, options?: Options) => Promise<unknown>} */
const setImmediate = (value, options = {}) => wait(timers.setImmediate, value, options);

const scheduler = {
  /** @type {(delay: number, options?: Options) => Promise<unknown>} */
  wait: (delay, options) => setTimeout(delay, undefined, options),
  yield: () => setImmediate(),
};

module.exports = { scheduler, setImmediate, setTimeout };
