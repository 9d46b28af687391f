// Timers. All share one queue and one background sleep, so that they fire in Node's order.
const { now } = require("../native/monotonic");
const system = require("../native/system");
const { PROMISIFIED, checkType } = require("../errors");

const LONGEST_DELAY = 2 ** 31 - 1;

/**
 * @typedef {{ id: number, due: number, repeat: number | undefined, run: () => unknown }} Entry
 * @type {Entry[]} Sorted by due time, with the next timer to fire at the end.
 */
const queue = [];
/** @type {Map<number, Entry>} */
const waiting = new Map();
/** @type {Task<void> | undefined} */
let sleeping;
let lastId = 0;

/**
 * The index of the first queue entry that is due no later than `due`.
 * @param {number} due
 */
function position(due) {
  let [low, high] = [0, queue.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (queue[middle].due > due) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** @param {Entry} entry */
function add(entry) {
  queue.splice(position(entry.due), 0, entry);
  waiting.set(entry.id, entry);
  if (queue.at(-1) === entry) sleepUntilNext();
}

/** @param {unknown} timer */
function clear(timer) {
  const entry = waiting.get(Number(timer));
  if (!entry) return;
  const wasNext = queue.at(-1) === entry;
  waiting.delete(entry.id);
  queue.splice(queue.indexOf(entry, position(entry.due)), 1);
  if (wasNext) sleepUntilNext();
}

function sleepUntilNext() {
  sleeping?.cancel();
  const next = queue.at(-1);
  const task = next && system.sleep(Math.max(0, Math.ceil(next.due - now())));
  sleeping = task;
  task?.promise.then(() => next && sleeping === task && fire(next));
}

/** @param {Entry} entry */
function fire(entry) {
  clear(entry.id);
  if (entry.repeat !== undefined) add({ ...entry, due: now() + entry.repeat });
  try {
    entry.run();
  } catch (error) {
    require("./console").console.error("Uncaught in a timer:", error);
  }
}

class Timeout {
  #id = ++lastId;
  #referenced = true;
  #start;

  /**
   * @param {Callback} callback
   * @param {unknown[]} values
   * @param {number} delay
   * @param {boolean} repeats
   */
  constructor(callback, values, delay, repeats) {
    checkType("callback", "function", callback);
    const run = () => callback.apply(this, values);
    const repeat = repeats ? delay : undefined;
    this.#start = () => add({ id: this.#id, due: now() + delay, repeat, run });
    this.#start();
  }

  // No timer keeps a session's runtime alive, so `ref` and `unref` only set a flag.
  ref() {
    this.#referenced = true;
    return this;
  }
  unref() {
    this.#referenced = false;
    return this;
  }
  hasRef() {
    return this.#referenced;
  }
  refresh() {
    this.close().#start();
    return this;
  }
  close() {
    clear(this.#id);
    return this;
  }
  [Symbol.toPrimitive]() {
    return this.#id;
  }
}

/** @param {unknown} delay */
function milliseconds(delay) {
  const number = Number(delay);
  return number >= 1 && number <= LONGEST_DELAY ? Math.trunc(number) : 1;
}

/** @typedef {(callback: Callback, delay?: unknown, ...values: unknown[]) => Timeout} Start */

/** @type {Start} */
const setTimeout = (callback, delay, ...values) =>
  new Timeout(callback, values, milliseconds(delay), false);
/** @type {Start} */
const setInterval = (callback, delay, ...values) =>
  new Timeout(callback, values, milliseconds(delay), true);
/** @type {(callback: Callback, ...values: unknown[]) => Timeout} */
const setImmediate = (callback, ...values) => new Timeout(callback, values, 0, false);

for (const start of [setTimeout, setImmediate]) {
  Object.defineProperty(start, PROMISIFIED, {
    get: () => Reflect.get(require("./timers-promises"), start.name),
  });
}

module.exports = {
  setTimeout,
  setInterval,
  setImmediate,
  clearTimeout: clear,
  clearInterval: clear,
  clearImmediate: clear,
};
