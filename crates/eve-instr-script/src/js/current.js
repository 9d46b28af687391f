// Tracks which job the running code belongs to, across awaits: a small AsyncLocalStorage.

/**
 * @typedef {object} Frame
 * @property {Job} job
 * @property {boolean} [isInMemo] Whether the code is part of a memo's function.
 */

const { then } = Promise.prototype;
const settled = Promise.resolve();

/** @type {Frame | undefined} */
let frame;
/** Whether frames propagate outside memos. Off until needed, since it triples the cost of an `await`. */
let followsCalls = false;
/**
 * The jobs that have not ended, all of one session.
 * @type {Job[]}
 */
const running = [];

export const current = () => frame;

/** Propagates frames across every `await`, and into timers, which may fire in another session's turn. */
export function followCalls() {
  if (followsCalls) return;
  followsCalls = true;
  for (const name of ["setTimeout", "setInterval", "setImmediate"]) {
    /** @type {ProxyHandler<Function>["apply"]} */
    const apply = (start, _, [run, ...rest]) => {
      const kept = frame;
      const isCarried = kept !== undefined && typeof run === "function";
      return start(isCarried ? within.bind(undefined, kept, run) : run, ...rest);
    };
    Reflect.set(globalThis, name, new Proxy(Reflect.get(globalThis, name), { apply }));
  }
}

/** The running code's job. Code with no frame, such as an event listener, belongs to the oldest job. */
export const currentJob = () => frame?.job ?? running.at(0);

/** @param {Job} job */
export const started = (job) => void running.push(job);

/** @param {Job} job */
export const ended = (job) => void running.splice(running.indexOf(job), 1);

/**
 * @param {Frame} inner
 * @param {Function} run
 * @param {unknown[]} values
 */
export function within(inner, run, ...values) {
  const outer = frame;
  frame = inner;
  try {
    return run(...values);
  } finally {
    frame = outer;
  }
}

const carried = () => (followsCalls || frame?.isInMemo ? frame : undefined);

/**
 * The compiler wraps each awaited value in this function. The code after the `await` is queued
 * between a microtask that restores its frame and one that clears the frame.
 * @param {unknown} awaited
 */
function carry(awaited) {
  const kept = carried();
  if (kept === undefined) return awaited;
  return new Promise((resolve, reject) => {
    /** @type {(settle: (value: unknown) => void) => (value: unknown) => void} */
    const resume = (settle) => (value) => {
      then.call(settled, () => void (frame = kept));
      settle(value);
      then.call(settled, () => void (frame = undefined));
    };
    then.call(Promise.resolve(awaited), resume(resolve), resume(reject));
  });
}

/**
 * Like `carry`, for `for await`, whose implicit awaits the compiler cannot wrap.
 * @param {AsyncIterable<unknown> | Iterable<unknown>} items
 */
function carryThrough(items) {
  if (carried() === undefined) return items;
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
    const kept = carried();
    if (kept === undefined) return then.call(this, fulfilled, rejected);
    /** @type {(run: unknown) => ((value: unknown) => unknown) | undefined} */
    const mark = (run) => (typeof run === "function" ? (got) => within(kept, run, got) : undefined);
    return then.call(this, mark(fulfilled), mark(rejected));
  },
});
