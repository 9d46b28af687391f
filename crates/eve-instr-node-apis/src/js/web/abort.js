const { checkType, coded, completeClasses, outOfRange } = require("../errors");
const { Event, EventTarget } = require("./event-target");

/** @type {(signal: AbortSignal, reason?: unknown) => void} */
let abort;

class AbortSignal extends EventTarget {
  /** @type {unknown} */
  #reason;
  /** @type {Callback | null} */
  #handler = null;
  #callHandler = (/** @type {unknown} */ event) => this.#handler?.(event);

  static {
    abort = (signal, reason = new DOMException("This operation was aborted", "AbortError")) => {
      if (signal.aborted) return;
      signal.#reason = reason;
      signal.dispatchEvent(new Event("abort"));
    };
  }

  /** @param {unknown} [reason] */
  static abort(reason) {
    const signal = new AbortSignal();
    abort(signal, reason);
    return signal;
  }

  /** @param {number} delay */
  static timeout(delay) {
    checkType("delay", "number", delay);
    if (delay !== delay >>> 0) throw outOfRange("delay");
    const signal = new AbortSignal();
    const expire = () =>
      abort(signal, new DOMException("The operation was aborted due to timeout", "TimeoutError"));
    require("../node/timers").setTimeout(expire, delay);
    return signal;
  }

  /** @param {Iterable<AbortSignal>} signals */
  static any(signals) {
    const signal = new AbortSignal();
    for (const source of signals) {
      if (source.aborted) abort(signal, source.reason);
      source.addEventListener("abort", () => abort(signal, source.reason), { signal });
    }
    return signal;
  }

  get aborted() {
    return this.#reason !== undefined;
  }

  get reason() {
    return this.#reason;
  }

  get onabort() {
    return this.#handler;
  }

  set onabort(handler) {
    this.#handler = handler;
    this.addEventListener("abort", this.#callHandler);
  }

  throwIfAborted() {
    if (this.aborted) throw this.#reason;
  }
}

class AbortController {
  #signal = new AbortSignal();

  get signal() {
    return this.#signal;
  }

  /** @param {unknown} [reason] */
  abort(reason) {
    abort(this.#signal, reason);
  }
}

/**
 * Waits for `task`, unless `signal` cancels it first.
 * @template T
 * @param {Task<T>} task
 * @param {AbortSignal | undefined} signal
 * @returns {Promise<T>}
 */
function abortable(task, signal) {
  if (!signal) return task.promise;
  return new Promise((resolve, reject) => {
    const stop = () => (task.cancel(), reject(signal.reason));
    task.promise.then(resolve, reject).then(() => signal.removeEventListener("abort", stop));
    if (signal.aborted) stop();
    else signal.addEventListener("abort", stop);
  });
}

/**
 * The error that Node's own modules throw when an operation is aborted.
 * @param {unknown} cause
 */
const abortError = (cause) =>
  Object.assign(coded(Error, "ABORT_ERR", "The operation was aborted"), {
    name: "AbortError",
    cause,
  });

completeClasses(AbortController, AbortSignal);

module.exports = { AbortController, AbortSignal, abortError, abortable };
