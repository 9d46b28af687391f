const http = require("../native/http");
const { unsupported } = require("../errors");
const { toBytes, toText } = require("../node/bytes");
const { abortable } = require("./abort");
const { BodyStream, chain } = require("./body");
const { Headers } = require("./headers");
const { REDIRECTS, Request, Response, WITHOUT_BODY, checkedUrl, received } = require("./messages");
const urls = require("../native/urls");

/**
 * @typedef {InstanceType<typeof import("./abort").AbortSignal>} Signal
 * @typedef {{ method: string, url: string, headers: InstanceType<typeof Headers>, body?: Bytes }} Hop
 */

const MAX_REDIRECTS = 20;
const ABOUT_BODY = ["content-encoding", "content-language", "content-location", "content-type"];
const CREDENTIALS = ["authorization", "proxy-authorization", "cookie", "host"];

const originOf = (/** @type {string} */ url) => urls.parse(url, undefined)?.origin;
const failed = (/** @type {string} */ why) =>
  new TypeError("fetch failed", { cause: new Error(why) });

/**
 * Awaits a network task. An error names only the URL's origin, since the rest may hold a secret.
 * @template T
 * @param {Task<T>} task
 * @param {string} url
 * @param {Signal} signal
 * @param {string} message
 */
function network({ promise, cancel }, url, signal, message) {
  const explained = promise.catch((cause) => {
    cause.message = `${originOf(url)}: ${cause.message}`;
    throw new TypeError(message, { cause });
  });
  return abortable({ promise: explained, cancel }, signal);
}

/**
 * The request that follows `hop` once it is redirected.
 * @type {(hop: Hop, status: number, location: string) => Hop}
 */
function redirected(hop, status, location) {
  const target = urls.parse(toText(toBytes(location, "latin1")), hop.url);
  if (!target || !/^https?:$/.test(target.protocol))
    throw failed("redirected to a URL that is not HTTP(S)");
  const next = { ...hop, url: checkedUrl(target.href) };
  const becomesGet = status === 303 ? hop.method !== "HEAD" : status < 303 && hop.method === "POST";
  if (becomesGet) {
    Object.assign(next, { method: "GET", body: undefined });
    for (const name of ABOUT_BODY) next.headers.delete(name);
  }
  if (target.origin !== originOf(hop.url))
    for (const name of CREDENTIALS) next.headers.delete(name);
  return next;
}

/** @type {(reply: import("../native/http").Reply, headers: Hop["headers"], hop: Hop, signal: Signal) => InstanceType<typeof BodyStream> | null} */
function bodyOf({ status, read }, headers, { method, url }, signal) {
  if (method === "HEAD" || WITHOUT_BODY.includes(status)) return null;
  const coding = headers.get("content-encoding") ?? "";
  const next = async () => {
    if (/gzip|deflate|br|zstd/i.test(coding))
      throw unsupported(`A response compressed as ${coding}`);
    return network(read(), url, signal, "terminated");
  };
  const body = new BodyStream(chain(next));
  const type = headers.get("content-type") ?? "";
  if (method !== "POST" || !type.startsWith("text/event-stream")) return body;
  // This stream carries the reply to the POST. A client such as the MCP SDK pipes it in the background, where
  // it would swallow the "unsupported" error and let its caller time out. So the error is fatal.
  const get = () => {
    throw unsupported("Piping a stream of events", true);
  };
  return Object.defineProperty(body, "pipeThrough", { get });
}

/** @type {(input: unknown, init?: import("./messages").RequestInit) => Promise<InstanceType<typeof Response>>} */
async function fetch(input, init) {
  const request = new Request(input, init);
  const { method, url, signal } = request;
  signal.throwIfAborted();
  if (/^(data|blob):/.test(url)) throw unsupported(`Fetching a ${url.slice(0, 5)} URL`);
  if (!/^https?:/.test(url)) throw failed("unknown scheme");

  /** @type {Hop} */
  let hop = { method, url, headers: new Headers(request.headers) };
  if (request.body || ["POST", "PUT", "PATCH"].includes(method)) hop.body = await request.bytes();
  hop.headers.delete("content-length");
  // Without compression, the server sends the bytes that Node would give after decompressing.
  hop.headers.set("accept-encoding", "identity");

  for (let hops = 0; hops <= MAX_REDIRECTS; hops++) {
    const head = { method: hop.method, url: hop.url, headers: [...hop.headers] };
    const reply = await network(http.send(head, hop.body), hop.url, signal, "fetch failed");
    const { status, statusText } = reply;
    const headers = new Headers(reply.headers);
    const location = REDIRECTS.includes(status) ? headers.get("location") : null;
    if (location === null || request.redirect === "manual") {
      const response = new Response(bodyOf(reply, headers, hop, signal), { statusText, headers });
      return received(response, {
        status,
        url: hop.url.split("#")[0],
        redirected: hops > 0,
        type: "basic",
      });
    }
    if (request.redirect === "error") throw failed("unexpected redirect");
    hop = redirected(hop, status, location);
  }
  throw failed("redirect count exceeded");
}

module.exports = { fetch };
