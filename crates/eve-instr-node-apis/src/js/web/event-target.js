const { completeClasses, refuseOptions } = require("../errors");

/** @type {(event: Event, target: EventTarget, listeners: (() => void)[]) => void} */
let deliver;

class Event {
  #stopped = false;
  /** @type {EventTarget | null} */
  target = null;
  /** @type {EventTarget | null} */
  currentTarget = null;
  defaultPrevented = false;

  static {
    deliver = (event, target, listeners) => {
      event.target = event.currentTarget = target;
      for (const listener of listeners) {
        try {
          if (!event.#stopped) listener();
        } catch (error) {
          require("../node/console").console.error("Uncaught in an event listener:", error);
        }
      }
      event.currentTarget = null;
    };
  }

  /** @param {string} type */
  constructor(type, options = {}) {
    const { bubbles = false, cancelable = false } = /** @type {Record<string, boolean>} */ (options ?? {});
    this.type = `${type}`;
    this.bubbles = bubbles;
    this.cancelable = cancelable;
  }

  preventDefault() {
    this.defaultPrevented = this.cancelable;
  }

  stopImmediatePropagation() {
    this.#stopped = true;
  }
}

/** @typedef {Callback | { handleEvent: Callback }} Listener */

class EventTarget {
  /** @type {Map<string, Map<Listener, { once: boolean }>>} */
  #listeners = new Map();

  /** @type {(type: string, listener: Listener | null, options?: any) => void} */
  addEventListener(type, listener, options) {
    refuseOptions("addEventListener", { capture: options === true, ...options }, ["capture"]);
    const listeners = this.#listeners.get(type) ?? new Map();
    if (!listener || listeners.has(listener) || options?.signal?.aborted) return;
    this.#listeners.set(type, listeners.set(listener, { once: Boolean(options?.once) }));
    options?.signal?.addEventListener("abort", () => listeners.delete(listener));
  }

  /** @type {(type: string, listener: Listener) => void} */
  removeEventListener(type, listener) {
    this.#listeners.get(type)?.delete(listener);
  }

  /** @param {Event} event */
  dispatchEvent(event) {
    const listeners = this.#listeners.get(event.type) ?? new Map();
    const calls = Array.from(listeners, ([listener, { once }]) => () => {
      if (!listeners.has(listener)) return;
      if (once) listeners.delete(listener);
      if (typeof listener === "function") listener.call(this, event);
      else listener.handleEvent(event);
    });
    deliver(event, this, calls);
    return !event.defaultPrevented;
  }
}

completeClasses(Event, EventTarget);

module.exports = { Event, EventTarget };
