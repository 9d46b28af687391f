// `defineState`. Rust holds the values. While jobs of a session run, they share one object for each
// value that they have read, so that a change made in place is seen by all of them, and is saved.

import { currentJob, followCalls } from "./current.js";
import { ask } from "./host.js";
import { jsonOf } from "./memo.js";

/**
 * @typedef {object} Cell
 * @property {string} name
 * @property {unknown} value
 * @property {string | null} saved The JSON that Rust had when the two last agreed.
 * @property {number} users
 */

/**
 * The cells that some job is using, by the owner that Rust names and the value's name.
 * @type {Map<string, Cell>}
 */
const cells = new Map();

/** @type {(job: Job, cell: Cell, value: unknown) => void} */
function save(job, cell, value) {
  const json = jsonOf(value, `state \`${cell.name}\``);
  if (json !== cell.saved) ask({ kind: "WriteState", job: job.id, name: cell.name, json });
  cell.saved = json;
  cell.value = value;
}

/** @param {Job} job */
function release(job) {
  const used = /** @type {Map<string, Cell>} */ (job.cells);
  for (const [key, cell] of used) if (--cell.users === 0) cells.delete(key);
  for (const cell of used.values()) if (cell.saved !== null) save(job, cell, cell.value);
}

/** @type {(name: string, initial: () => unknown) => [Job, Cell]} */
function open(name, initial) {
  const job = currentJob();
  if (job?.fact === undefined) {
    throw new Error(`state \`${name}\` is used outside a session; use it in a tool or \`defineDynamic\``);
  }
  const { owner, json } = ask({ kind: "ReadState", job: job.id, name });
  const key = JSON.stringify([owner, name]);
  const cell = cells.get(key) ?? { name, value: undefined, saved: null, users: 0 };
  job.cells ??= new Map();
  job.beforeEnd = release;
  if (!job.cells.has(key)) {
    job.cells.set(key, cell);
    cells.set(key, cell);
    cell.users++;
  }
  if (json === null) save(job, cell, initial());
  if (json === null || json !== cell.saved) {
    // Even a first value is read back, as it may have parts that other sessions' have too.
    const saved = String(json ?? cell.saved);
    // JSON has no `undefined`, so a state that starts as that takes null to mean it.
    cell.value = saved === "null" && initial() === undefined ? undefined : JSON.parse(saved);
    cell.saved = saved;
  }
  return [job, cell];
}

/** @type {(name: string, initial: () => unknown) => object} */
export function defineState(name, initial) {
  if (typeof name !== "string" || typeof initial !== "function") {
    throw new TypeError("`defineState` takes a name, and a function that gives the first value");
  }
  followCalls();
  return {
    get: () => open(name, initial)[1].value,
    /** @param {(value: unknown) => unknown} change */
    update(change) {
      const [job, cell] = open(name, initial);
      save(job, cell, change(cell.value));
    },
  };
}
