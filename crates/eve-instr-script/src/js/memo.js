// `ctx.memo`. The rules are in Rust, apart from two checks that need JavaScript: what counts as
// JSON, and whether a call comes from inside another memo's function.

import { current, within } from "./current.js";
import { kindOf } from "./definitions.js";
import { ask, wait } from "./host.js";

const KEY = "a memo's key";

/**
 * Serializes `value`, and throws on anything that JSON would silently change. An object's field may be
 * `undefined`, except in a memo's key.
 * @param {unknown} value
 * @param {string} what
 */
export function jsonOf(value, what) {
  if (typeof value === "string") return JSON.stringify(value);
  return JSON.stringify(value ?? null, function (name, converted) {
    const part = this[name];
    const fits =
      typeof part === "object"
        ? part === null ||
          Array.isArray(part) ||
          [Object.prototype, null].includes(Object.getPrototypeOf(part))
        : typeof part === "string" ||
          typeof part === "boolean" ||
          Number.isFinite(part) ||
          (part === undefined && what !== KEY && !Array.isArray(this));
    if (fits) return converted;
    const found = typeof part === "number" ? part : kindOf(part);
    throw new Error(
      `${what} holds ${found}, which is not JSON; ` +
        "use null, strings, finite numbers, booleans, arrays and plain objects",
    );
  });
}

/**
 * The job's abort signal. It fires when the turn is cancelled or ends, and when a tool times out.
 * @param {Job} job
 */
export function signalOf(job) {
  if (job.signal === undefined) {
    const controller = new AbortController();
    wait({ kind: "Cancelled", job: job.id }).then(() => controller.abort());
    job.signal = controller.signal;
  }
  return job.signal;
}

/**
 * Claims the memo `key`, so that its saved result is kept. Returns Rust's response to `ClaimMemo`.
 * @param {Job} job
 * @param {unknown} key
 */
export function keep(job, key) {
  const json = jsonOf(key, KEY);
  // Rust rejects a lone surrogate, so double the backslash of its escape to make that plain text.
  const spelt = json.includes("\\ud") ? json.replace(/\\\\|\\(?=ud)/g, "\\\\") : json;
  return ask({ kind: "ClaimMemo", job: job.id, key: spelt });
}

/**
 * @param {Job} job
 * @param {unknown} key
 * @param {Function} compute
 * @param {{ allowsNesting?: boolean }} options
 */
export async function memo(job, key, compute, { allowsNesting = false } = {}) {
  const frame = current();
  if (frame?.isInMemo && frame.job === job) ask({ kind: "NestMemo" });
  if (typeof compute !== "function") throw new Error("`ctx.memo` takes a key and a function");
  const { saved, number, idempotencyKey } = keep(job, key);
  if (number === undefined) return saved;
  const occurrence = {
    idempotencyKey,
    get abortSignal() {
      return signalOf(job);
    },
  };
  // Capture the stack before awaiting, while it still shows the author's call.
  const { stack } = new Error();
  const result = await within({ job, isInMemo: !allowsNesting }, compute, occurrence);
  try {
    const json = jsonOf(result, "a memo's result");
    ask({ kind: "SaveMemo", job: job.id, number, result: json });
    return JSON.parse(json);
  } catch (error) {
    throw error instanceof Error ? Object.assign(error, { stack }) : error;
  }
}
