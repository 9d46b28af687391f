const { INSPECT, completeClasses } = require("../errors");
const { addIteration, toPairs } = require("./pairs");

/** An HTTP token: the syntax of a header name or a method. */
const TOKEN = /^[\w!#$%&'*+.^`|~-]+$/;

/** @param {unknown} name */
function checkedName(name) {
  if (!TOKEN.test(`${name}`)) throw new TypeError(`"${name}" is an invalid header name`);
  return `${name}`.toLowerCase();
}

/**
 * Trims and validates a header value. The error omits the value, which is often an API key.
 * @type {(name: unknown, value: unknown) => string}
 */
function checkedValue(name, value) {
  const text = `${value}`.replace(/^[\t\n\r ]+|(?<![\t\n\r ])[\t\n\r ]+$/g, "");
  if (/[\n\r\u0100-\uffff]/.test(text) || text.includes("\0")) {
    throw new TypeError(`The header "${name}" has a line break, a NUL or a character above U+00FF`);
  }
  return text;
}

class Headers {
  /** @type {Map<string, string[]>} */
  #values = new Map();

  /** @param {object} init */
  constructor(init = {}) {
    for (const [name, value] of toPairs(init)) this.append(name, value);
  }

  /** @type {(name: unknown, value: unknown) => void} */
  append(name, value) {
    const key = checkedName(name);
    this.#values.set(key, [...(this.#values.get(key) ?? []), checkedValue(name, value)]);
  }

  /** @type {(name: unknown, value: unknown) => void} */
  set(name, value) {
    this.#values.set(checkedName(name), [checkedValue(name, value)]);
  }

  /** @param {unknown} name */
  get(name) {
    const key = checkedName(name);
    return this.#values.get(key)?.join(key === "cookie" ? "; " : ", ") ?? null;
  }

  /** @param {unknown} name */
  has(name) {
    return this.#values.has(checkedName(name));
  }

  /** @param {unknown} name */
  delete(name) {
    this.#values.delete(checkedName(name));
  }

  getSetCookie() {
    return [...(this.#values.get("set-cookie") ?? [])];
  }

  /** @returns {Generator<[string, string]>} */
  *[Symbol.iterator]() {
    for (const name of [...this.#values.keys()].sort()) {
      for (const value of name === "set-cookie" ? this.getSetCookie() : [this.get(name)]) {
        if (value !== null) yield [name, value];
      }
    }
  }

  [INSPECT]() {
    return `Headers ${require("../node/inspect").inspect(Object.fromEntries(this))}`;
  }
}

addIteration(Headers);
completeClasses(Headers);

module.exports = { Headers, TOKEN };
