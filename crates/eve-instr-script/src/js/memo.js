// `ctx.memo`. Its rules are in Rust, apart from two that only JavaScript can see: what counts as
// JSON, and whether a call comes from inside another memo's function.

import { kindOf } from "./definitions.js";
import { ask, wait } from "./host.js";

const { then } = Promise.prototype;
const settled = Promise.resolve();

/**
 * The job whose memo function the running code belongs to.
 * @type {Job | undefined}
 */
let inside;

/**
 * @param {Job} job
 * @param {Function} run
 * @param {unknown} [argument]
 */
function within(job, run, argument) {
  const outer = inside;
  inside = job;
  try {
    return run(argument);
  } finally {
    inside = outer;
  }
}

/**
 * The compiler wraps each awaited value in this. Inside a memo, the code after the `await` is
 * queued between two tasks that mark it as inside too.
 * @param {unknown} awaited
 */
function carry(awaited) {
  const job = inside;
  if (job === undefined) return awaited;
  return new Promise((resolve, reject) => {
    /** @type {(settle: (value: unknown) => void) => (value: unknown) => void} */
    const resume = (settle) => (value) => {
      then.call(settled, () => void (inside = job));
      settle(value);
      then.call(settled, () => void (inside = undefined));
    };
    then.call(Promise.resolve(awaited), resume(resolve), resume(reject));
  });
}

/**
 * The same for `for await`, whose own awaits the compiler cannot reach.
 * @param {AsyncIterable<unknown> | Iterable<unknown>} items
 */
function carryThrough(items) {
  if (inside === undefined) return items;
  const iterator = (async function* () {
    yield* items;
  })();
  const next = () => carry(iterator.next());
  return { [Symbol.asyncIterator]: () => ({ next, return: () => carry(iterator.return()) }) };
}

Object.defineProperties(globalThis, {
  __carryMemo: { value: carry },
  __carryMemoThrough: { value: carryThrough },
});

// oxlint-disable-next-line unicorn/no-thenable -- A promise is one already.
Object.defineProperty(Promise.prototype, "then", {
  /** @type {(this: Promise<unknown>, ...callbacks: Parameters<typeof then>) => Promise<unknown>} */
  value(fulfilled, rejected) {
    const job = inside;
    if (job === undefined) return then.call(this, fulfilled, rejected);
    /** @type {(run: unknown) => ((value: unknown) => unknown) | undefined} */
    const mark = (run) => (typeof run === "function" ? (got) => within(job, run, got) : undefined);
    return then.call(this, mark(fulfilled), mark(rejected));
  },
});

/**
 * Refuses what JSON would silently change. Only a result may have fields that are `undefined`.
 * @param {unknown} value
 * @param {"key" | "result"} what
 */
function jsonOf(value, what) {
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
          (part === undefined && what === "result" && !Array.isArray(this));
    if (fits) return converted;
    const found = typeof part === "number" ? part : kindOf(part);
    throw new Error(
      `a memo's ${what} holds ${found}, which is not JSON; ` +
        "use null, strings, finite numbers, booleans, arrays and plain objects",
    );
  });
}

/**
 * Aborted when the turn is cancelled or ends, and when a tool is late.
 * @param {Job} job
 */
export function signalOf(job) {
  if (job.signal === undefined) {
    const controller = new AbortController();
    then.call(wait({ kind: "Cancelled", job: job.id }), () => controller.abort());
    job.signal = controller.signal;
  }
  return job.signal;
}

/**
 * Counts `key` as used, so that what is saved under it stays.
 * @param {Job} job
 * @param {unknown} key
 */
export function keep(job, key) {
  const json = jsonOf(key, "key");
  // Half of a surrogate pair is not text to Rust, so its escape stands for it.
  const spelt = json.includes("\\ud") ? json.replace(/\\\\|\\(?=ud)/g, "\\\\") : json;
  return ask({ kind: "ClaimMemo", job: job.id, key: spelt });
}

/**
 * @param {Job} job
 * @param {unknown} key
 * @param {Function} compute
 */
export async function memo(job, key, compute) {
  if (inside === job) ask({ kind: "NestMemo" });
  if (typeof compute !== "function") throw new Error("`ctx.memo` takes a key and a function");
  const { saved, number, idempotencyKey } = keep(job, key);
  if (number === undefined) return saved;
  const occurrence = {
    idempotencyKey,
    get abortSignal() {
      return signalOf(job);
    },
  };
  // Made now, while the stack still shows the author's call.
  const { stack } = new Error();
  const result = await within(job, compute, occurrence);
  try {
    const json = jsonOf(result, "result");
    ask({ kind: "SaveMemo", job: job.id, number, result: json });
    return JSON.parse(json);
  } catch (error) {
    throw error instanceof Error ? Object.assign(error, { stack }) : error;
  }
}
