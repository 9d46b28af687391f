// The client. It passes requests and events through, and leaves every rule to the binary.

import { Connection, isLast } from "./connection.js";

/** @import * as api from "../types.js" */
/** @typedef {"resume" | "preview" | "cancel" | "clear" | "compact"} Flag */

/** @implements {api.RequestError} */
export class RequestError extends Error {
  /** @override */
  name = "RequestError";

  /** @param {api.Failure} event */
  constructor(event) {
    super(event.message);
    this.event = event;
  }
}

/** @implements {api.Client} */
export class Client {
  #options;
  /** @type {Connection | undefined} */
  #connection;
  #isClosed = false;

  /** @param {api.ClientOptions} options */
  constructor(options = {}) {
    this.#options = options;
  }

  /** @type {api.Client["send"]} */
  send(input) {
    return this.#call(input);
  }

  /** @type {api.Client["approve"]} */
  approve(decision) {
    return this.#call({ ...decision, approve: true });
  }

  /** @type {api.Client["deny"]} */
  deny(decision) {
    return this.#call({ ...decision, approve: false });
  }

  /** @type {api.Client["answer"]} */
  answer(result) {
    return this.#call(result);
  }

  /** @type {api.Client["resume"]} */
  resume(target) {
    return this.#call({ ...target, resume: true });
  }

  /** @type {api.Client["preview"]} */
  preview(input) {
    return this.#call({ ...input, preview: true });
  }

  /** @type {api.Client["cancel"]} */
  cancel(target) {
    return this.#call({ ...target, cancel: true });
  }

  /** @type {api.Client["clear"]} */
  clear(target) {
    return this.#call({ ...target, clear: true });
  }

  /** @type {api.Client["compact"]} */
  compact(target) {
    return this.#call({ ...target, compact: true });
  }

  async close() {
    this.#isClosed = true;
    await this.#connection?.end();
  }

  /**
   * @template {api.Event} Last
   * @param {api.Target & { approve?: boolean } & Partial<Record<Flag, true>>} request
   * @returns {api.Call<Last>}
   */
  #call(request) {
    /** @type {api.Event[]} */
    const events = [];
    let cancel = () => {};
    let wake = () => {};
    /** @type {() => Promise<void>} */
    const nextChange = () => new Promise((resolve) => (wake = resolve));
    let changed = nextChange();

    /** @type {Promise<Last>} */
    const last = new Promise((resolve, reject) => {
      if (this.#isClosed) throw new Error("the client is closed");
      // The binary would use its own session, which all such calls would then share.
      if (typeof request.session !== "string") throw new TypeError("a request needs a `session`");
      if (!this.#connection?.isAlive) this.#connection = new Connection(this.#options);
      cancel = this.#connection.start(request, (event) => {
        if (event.type === "error") return reject(new RequestError(event));
        events.push(event);
        if (isLast(event)) resolve(/** @type {Last} */ (event));
        wake();
        changed = nextChange();
      });
    });
    let hasFailed = false;
    // This also keeps a failure from being unhandled for a caller who only reads the events.
    last.catch(() => {
      hasFailed = true;
      wake();
    });

    async function* stream() {
      for (let index = 0; ; index += 1) {
        if (index === events.length && !hasFailed) await changed;
        const event = events[index] ?? (await last);
        yield event;
        if (isLast(event)) return;
      }
    }
    return Object.assign(last, { cancel, [Symbol.asyncIterator]: stream });
  }
}
