// `Request` and `Response`.
const { INSPECT, complete, completeClasses, refuseOptions } = require("../errors");
const urls = require("../native/urls");
const { Body, BodyStream } = require("./body");
const { Headers, TOKEN } = require("./headers");

const REDIRECTS = [301, 302, 303, 307, 308];
const WITHOUT_BODY = [101, 204, 205, 304];
/** Unsupported options. Their defaults are accepted, since clients copy options between requests. */
const FIXED = { integrity: "", referrer: "about:client" };
/** Options that are only kept to be read back, since they do nothing outside a browser. */
const CARRIED = {
  ...FIXED,
  cache: "default",
  credentials: "same-origin",
  duplex: "half",
  keepalive: false,
  mode: "cors",
  referrerPolicy: "",
};

/**
 * Validates and normalizes a URL. An error never quotes the URL, which may hold a password or a key.
 * @param {unknown} input
 */
function checkedUrl(input) {
  const url = urls.parse(`${input}`, undefined);
  if (!url) {
    const hint = /^undefined\b/.test(`${input}`)
      ? 'it starts with "undefined"'
      : "it must be absolute";
    throw new TypeError(`Failed to parse URL: ${hint}`);
  }
  if (url.username || url.password) {
    throw new TypeError("Request cannot be constructed from a URL that includes credentials");
  }
  return url.href;
}

/** @param {string} method */
function checkedMethod(method) {
  if (!TOKEN.test(method) || /^(connect|trace|track)$/i.test(method)) {
    throw new TypeError(`'${method}' is not a valid HTTP method`);
  }
  return /^(delete|get|head|options|post|put)$/i.test(method) ? method.toUpperCase() : method;
}

/**
 * @typedef {object} RequestInit
 * @property {string} [method]
 * @property {object} [headers]
 * @property {unknown} [body]
 * @property {string} [redirect]
 * @property {InstanceType<typeof import("./abort").AbortSignal> | null} [signal]
 */

class Request extends Body {
  /** @type {RequestInit["signal"]} */
  #signal;

  /**
   * @param {unknown} input
   * @param {RequestInit | null} [init]
   */
  constructor(input, init) {
    refuseOptions("fetch", init, ["dispatcher"]);
    for (const [name, usual] of Object.entries(FIXED)) {
      if (Reflect.get(init ?? {}, name) !== usual) refuseOptions("fetch", init, [name]);
    }
    /** @type {Request | undefined} */
    const base = input instanceof Request ? input : undefined;
    const url = checkedUrl(base?.url ?? input);
    const inherited = init?.body == null ? base?.body : undefined;
    super(
      inherited ? BodyStream.copy(inherited) : init?.body,
      new Headers(init?.headers ?? base?.headers),
    );
    inherited?.cancel();
    /** @type {string} */
    this.url = url;
    /** @type {string} */
    this.method = checkedMethod(init?.method ?? base?.method ?? "GET");
    /** @type {string} */
    this.redirect = init?.redirect ?? base?.redirect ?? "follow";
    for (const [name, usual] of Object.entries(CARRIED)) {
      const given = Reflect.get(init ?? {}, name) ?? Reflect.get(base ?? {}, name);
      Reflect.set(this, name, given ?? usual);
    }
    this.#signal = init?.signal === undefined && base ? base.#signal : init?.signal;
    if (!["follow", "manual", "error"].includes(this.redirect)) {
      throw new TypeError(`'${this.redirect}' is not a valid redirect mode`);
    }
    if (this.body && ["GET", "HEAD"].includes(this.method)) {
      throw new TypeError("Request with GET/HEAD method cannot have body.");
    }
  }

  get signal() {
    return (this.#signal ??= new (require("./abort").AbortController)().signal);
  }

  clone() {
    return new Request(this, {
      method: this.method,
      body: this.body && BodyStream.copy(this.body),
    });
  }
}

/** @typedef {{ status?: number, statusText?: string, headers?: object }} ResponseInit */

/** @type {(response: Response, origin: { status: number, url: string, redirected: boolean, type: string }) => Response} */
let received;

class Response extends Body {
  #state = { status: 200, url: "", redirected: false, type: "default" };
  #statusText;

  static {
    received = (response, state) => {
      response.#state = state;
      return response;
    };
  }

  /**
   * @param {unknown} [body]
   * @param {ResponseInit} init
   */
  constructor(body, init = {}) {
    const { status = 200, statusText = "", headers } = init ?? {};
    super(body, new Headers(headers));
    if (!(status >= 200 && status <= 599)) {
      throw new RangeError('init["status"] must be in the range of 200 to 599, inclusive.');
    }
    if (this.body && WITHOUT_BODY.includes(status)) {
      throw new TypeError(`Response constructor: Invalid response status code ${status}`);
    }
    this.#state.status = Math.trunc(status);
    this.#statusText = statusText;
  }

  /** @type {(data: unknown, init?: ResponseInit) => Response} */
  static json(data, init) {
    const text = JSON.stringify(data);
    if (text === undefined) throw new TypeError("Value is not JSON serializable");
    const headers = new Headers(init?.headers);
    if (!headers.has("content-type")) headers.set("content-type", "application/json");
    return new Response(text, { status: init?.status, statusText: init?.statusText, headers });
  }

  /** @param {unknown} url */
  static redirect(url, status = 302) {
    if (!REDIRECTS.includes(status)) throw new RangeError(`Invalid status code ${status}`);
    return new Response(null, { status, headers: { location: checkedUrl(url) } });
  }

  get status() {
    return this.#state.status;
  }
  get statusText() {
    return this.#statusText;
  }
  get ok() {
    return this.status >= 200 && this.status <= 299;
  }
  get url() {
    return this.#state.url;
  }
  get redirected() {
    return this.#state.redirected;
  }
  get type() {
    return this.#state.type;
  }

  clone() {
    const { body, statusText, headers } = this;
    return received(
      new Response(body && BodyStream.copy(body), { statusText, headers }),
      this.#state,
    );
  }

  [INSPECT]() {
    const { status, statusText, headers, bodyUsed, ok, redirected, url } = this;
    const shown = { status, statusText, headers, bodyUsed, ok, redirected, url };
    return `Response ${require("../node/inspect").inspect(shown)}`;
  }
}

completeClasses(Request, Response);

module.exports = {
  REDIRECTS,
  Request,
  Response: complete("Response", Response),
  WITHOUT_BODY,
  checkedUrl,
  received,
};
