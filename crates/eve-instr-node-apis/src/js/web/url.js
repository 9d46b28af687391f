const urls = require("../native/urls");
const { INSPECT, coded, complete, completeClasses } = require("../errors");
const { Pairs, toPairs } = require("./pairs");

/** @import { Part, Parts } from "../native/urls" */

/**
 * Links `parameters` to a URL: returns their live list, and registers `changed` as the change callback.
 * @type {(parameters: URLSearchParams, changed: () => void) => [string, string][]}
 */
let attach;

const parseQuery = (/** @type {string} */ query) => urls.parseForm(query.replace(/^\?/, ""));

class URLSearchParams extends Pairs {
  #list;
  #changed = () => {};

  static {
    attach = (parameters, changed) => {
      parameters.#changed = changed;
      return parameters.#list;
    };
  }

  /** @param {unknown} init */
  constructor(init = "") {
    const list = typeof init === "object" ? [] : parseQuery(`${init}`);
    super(list, (value) => `${value}`.toWellFormed(), () => this.#changed());
    this.#list = list;
    if (typeof init !== "object" || init === null) return;
    for (const [name, value] of toPairs(init)) this.append(name, value);
  }

  get size() {
    return this.#list.length;
  }

  sort() {
    this.#list.sort(([left], [right]) => Number(left > right) - Number(left < right));
    this.#changed();
  }

  /** @override */
  toString() {
    return this.#list.map((pair) => pair.map((text) => urls.encodeForm(text)).join("=")).join("&");
  }

  [INSPECT]() {
    const { inspect } = require("../node/inspect");
    const pairs = this.#list.map(([name, value]) => `${inspect(name)} => ${inspect(value)}`);
    return `URLSearchParams {${pairs.length > 0 ? ` ${pairs.join(", ")} ` : ""}}`;
  }
}

/** @type {(input: unknown, base?: unknown) => Parts | undefined} */
const parse = (input, base) => urls.parse(`${input}`, base === undefined ? base : `${base}`);

/** @type {(input: unknown, base?: unknown) => Parts} */
function parseOrThrow(input, base) {
  const parts = parse(input, base);
  if (parts) return parts;
  // The input may hold a password, so it is kept out of what gets printed.
  const error = coded(TypeError, "ERR_INVALID_URL", "Invalid URL");
  throw Object.defineProperty(error, "input", { value: `${input}` });
}

/** A base class that only declares the types of a URL's parts, whose accessors are defined in a loop. */
const WithParts = /** @type {new () => Parts} */ (class {});

class URL extends WithParts {
  #parts;
  /** @type {URLSearchParams | undefined} */
  #parameters;
  /** @type {[string, string][]} */
  #list = [];
  /** Whether `searchParams` has changed. The next read rebuilds the query, once for many appends. */
  #stale = false;

  /**
   * @param {unknown} input
   * @param {unknown} [base]
   */
  constructor(input, base) {
    super();
    this.#parts = parseOrThrow(input, base);
  }

  /** @type {(input: unknown, base?: unknown) => boolean} */
  static canParse = (input, base) => parse(input, base) !== undefined;
  /** @type {(input: unknown, base?: unknown) => URL | null} */
  static parse = (input, base) => (parse(input, base) ? new URL(input, base) : null);

  #current() {
    if (this.#stale) {
      this.#parts = urls.change(this.#parts.href, "search", `${this.#parameters}`) ?? this.#parts;
      this.#stale = false;
    }
    return this.#parts;
  }

  /** @type {(part: Part, value: string) => void} */
  #change(part, value) {
    const parts = this.#current();
    this.#parts =
      part === "href" ? parseOrThrow(value) : (urls.change(parts.href, part, value) ?? parts);
    if (this.#parameters) this.#readQuery();
  }

  #readQuery() {
    this.#list.length = 0;
    for (const pair of parseQuery(this.#parts.search)) this.#list.push(pair);
  }

  static {
    const names = "href origin protocol username password host hostname port pathname search hash";
    for (const part of /** @type {Part[]} */ (names.split(" "))) {
      /** @type {PropertyDescriptor & ThisType<URL>} */
      const accessor = {
        get() {
          return this.#current()[part];
        },
        set(value) {
          this.#change(part, `${value}`);
        },
      };
      if (part === "origin") delete accessor.set;
      Object.defineProperty(this.prototype, part, {
        ...accessor,
        enumerable: true,
        configurable: true,
      });
    }
  }

  get searchParams() {
    if (!this.#parameters) {
      this.#parameters = new URLSearchParams();
      this.#list = attach(this.#parameters, () => void (this.#stale = true));
      this.#readQuery();
    }
    return this.#parameters;
  }

  /** @override */
  toString() {
    return this.href;
  }

  toJSON() {
    return this.href;
  }

  [INSPECT]() {
    return `URL ${require("../node/inspect").inspect(this.#current())}`;
  }
}

completeClasses(URL, URLSearchParams);

module.exports = { URL: complete("URL", URL), URLSearchParams };
