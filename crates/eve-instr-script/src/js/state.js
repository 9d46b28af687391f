// `defineState`. Rust holds the values. The running jobs of a session share one object for each
// value that they have read, so every job sees a change made in place, and the change is saved.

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
 * The cells in use, keyed by the owning session and the state's name.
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
    // Copy even an initial value through JSON, since it may share objects with other sessions' values.
    const saved = String(json ?? cell.saved);
    // JSON has no `undefined`, so null means `undefined` for a state whose initial value is
    // `undefined`.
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
