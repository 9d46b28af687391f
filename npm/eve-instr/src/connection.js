// One `eve-instr chat --json` process, and the requests that wait for it.

import { spawn } from "node:child_process";
import { createInterface } from "node:readline";

import { findBinary } from "./binary.js";

/** @import { ClientOptions, Event, Failure } from "../types.js" */
/** @typedef {(event: Event | Failure) => void} Listener */

const LAST_EVENTS = new Set(["reply", "parked", "preview", "done", "error"]);

/** @param {Event | Failure} event */
export const isLast = (event) => LAST_EVENTS.has(event.type);

export class Connection {
  #child;
  /** @type {Map<number, Listener>} */
  #listeners = new Map();
  /** A request's id is the number of its line, so that an error about an unreadable line finds its request. */
  #lines = 0;
  /** Why the process could not start or go on, if that is known. */
  #reason = "";
  #isEnding = false;
  /** @type {Promise<void>} Resolves once the process has ended and every request has its last event. */
  #ended;

  /** @param {ClientOptions} options */
  constructor({ args = [], cwd, env }) {
    this.#child = spawn(findBinary(), ["chat", "--json", ...args], {
      cwd,
      env: { ...process.env, ...env },
      stdio: ["pipe", "pipe", "inherit"],
      windowsHide: true,
    });
    this.#child.on("error", (error) => (this.#reason = `${error.message}, in ${cwd ?? process.cwd()}`));
    // A write to a dead process fails, and `close` then tells each request.
    this.#child.stdin.on("error", () => {});
    createInterface(this.#child.stdout).on("line", (line) => this.#receive(line));
    this.#ended = new Promise((resolve) => {
      this.#child.on("close", (status, signal) => {
        const reason = this.#reason || "see its standard error";
        const message = `eve-instr ended with ${signal ?? `status ${status}`} before it answered: ${reason}`;
        this.#listeners.forEach((listener) => listener({ type: "error", message }));
        this.#listeners.clear();
        resolve();
      });
    });
  }

  get isAlive() {
    return this.#child.exitCode === null && this.#child.signalCode === null && !this.#reason;
  }

  /**
   * @param {object} request
   * @param {Listener} listener
   * @returns {() => void} Cancels the request.
   */
  start(request, listener) {
    const id = this.#lines + 1;
    this.#write({ ...request, id });
    this.#listeners.set(id, listener);
    return () => {
      if (this.#listeners.has(id)) this.#write({ cancel: id });
    };
  }

  /** Ends the process once every request is answered. Until then its input stays open for cancelling. */
  end() {
    this.#isEnding = true;
    if (this.#listeners.size === 0) this.#child.stdin.end();
    return this.#ended;
  }

  /** @param {object} request */
  #write(request) {
    this.#child.stdin.write(`${JSON.stringify(request)}\n`);
    this.#lines += 1;
  }

  /** @param {string} text */
  #receive(text) {
    /** @type {(Event | Failure) & { id?: number, line?: number }} */
    let event;
    try {
      event = JSON.parse(text);
    } catch {
      // A process that is killed can leave half a line. Any other such line has lost an event.
      this.#reason = "it wrote a line that is not an event";
      this.#child.kill();
      return;
    }
    const id = event.id ?? event.line;
    if (id === undefined) {
      // An error that belongs to no request is the failure of the whole process.
      if (event.type !== "error") return;
      this.#reason = event.message;
      this.#child.stdin.end();
      return;
    }
    this.#listeners.get(id)?.(event);
    if (isLast(event)) this.#listeners.delete(id);
    if (this.#isEnding) void this.end();
  }
}
