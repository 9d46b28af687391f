// Calls into Rust. engine/host_calls.rs declares them.

const { native } = import.meta;

/**
 * Serializes `value` for Rust. Lone surrogates, which `slice` can leave, are replaced, since Rust rejects them.
 * @param {unknown} value
 */
export function encode(value) {
  const json = JSON.stringify(value);
  // `JSON.stringify` escapes a surrogate only if it is alone.
  return json.includes("\\ud") ? json.replace(/(\\\\)|\\ud[89a-f]../g, (_, backslash) => backslash ?? "\ufffd") : json;
}

/** @type {(query: SyncCall) => any} */
export const ask = (query) => JSON.parse(native.ask(encode(query)));

/** @type {(question: AsyncCall) => Promise<string>} */
export const wait = (question) => native.wait(encode(question));

/** @type {string[] | undefined} */
let rules;

/**
 * Whether the deployment has the named rule.
 * @param {"closedSchemas" | "markdownField"} rule
 */
export const follows = (rule) => (rules ??= /** @type {string[]} */ (ask({ kind: "Rules" }))).includes(rule);

/** The `code` of an error about a feature that eve-instr lacks. */
export const refusalCode = () => ask({ kind: "RefusalCode" });

/**
 * The error for an unsupported feature. Rust is notified too, since code may catch the error.
 * @param {string} what
 * @param {string} [advice]
 */
export function refusal(what, advice = "") {
  const error = new Error(`${what} is not available in eve-instr${advice}`);
  ask({ kind: "Refused", message: error.message, stack: String(error.stack) });
  return Object.assign(error, { code: refusalCode() });
}

/**
 * The reads that Rust already knows of, for the current definition and the module that is loading.
 * @type {Set<string>}
 */
const reported = new Set();

export const forgetReads = () => reported.clear();

/**
 * Reports to a build a read that is about to happen. Repeats are skipped, since on Node each call is a round trip.
 * @param {OutsideRead} read
 */
export function observe(read) {
  const key = JSON.stringify(read);
  if (reported.has(key)) return;
  reported.add(key);
  ask({ kind: "Observe", read });
}

/**
 * @param {string} module
 * @param {boolean} finished
 */
export function reportLoading(module, finished) {
  forgetReads();
  ask({ kind: "Loading", module, finished });
}

// Modules that build/traced.rs has instrumented call this when they start and finish loading.
Object.defineProperty(globalThis, "__reportLoading", { value: reportLoading });
