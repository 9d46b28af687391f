// Stubs of `AsyncLocalStorage` and diagnostics channels, which many packages create as they load and seldom
// use. Each acts like an unused instance in Node. Storing a value or subscribing throws.
const { missing } = require("../errors");

class AsyncLocalStorage {
  static bind = missing("AsyncLocalStorage.bind");
  static snapshot = missing("AsyncLocalStorage.snapshot");

  #defaultValue;
  run = missing("AsyncLocalStorage.prototype.run");
  enterWith = missing("AsyncLocalStorage.prototype.enterWith");
  exit = missing("AsyncLocalStorage.prototype.exit");
  disable = missing("AsyncLocalStorage.prototype.disable");
  withScope = missing("AsyncLocalStorage.prototype.withScope");

  /** @param {{ defaultValue?: unknown, name?: string }} [options] */
  constructor(options) {
    this.#defaultValue = options?.defaultValue;
    this.name = options?.name ?? "";
  }

  getStore() {
    return this.#defaultValue;
  }
}

/** @param {string} name */
const channel = (name) => ({
  name,
  hasSubscribers: false,
  publish() {},
  subscribe: missing("Subscribing to a diagnostics channel"),
});

/** @type {(traced: Callback, context?: object, self?: unknown, ...values: unknown[]) => unknown} */
const untraced = (traced, _, self, ...values) => Reflect.apply(traced, self, values);

/** @param {string} name */
const tracingChannel = (name) => ({
  ...Object.fromEntries(
    ["start", "end", "asyncStart", "asyncEnd", "error"].map((event) => [
      event,
      channel(`tracing:${name}:${event}`),
    ]),
  ),
  hasSubscribers: false,
  traceSync: untraced,
  tracePromise: untraced,
  traceCallback: missing("TracingChannel.prototype.traceCallback"),
  subscribe: missing("Subscribing to a diagnostics channel"),
});

module.exports = {
  asyncHooks: { AsyncLocalStorage },
  diagnosticsChannel: { channel, tracingChannel, hasSubscribers: () => false },
};
