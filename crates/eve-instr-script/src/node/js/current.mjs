// Takes the place of ../../js/current.js. The jobs of all sessions run here together, so code that
// has no frame belongs to none.

import { AsyncLocalStorage } from "node:async_hooks";

/** @type {AsyncLocalStorage<{ job: Job, isInMemo?: boolean }>} */
const frames = new AsyncLocalStorage();

export const current = () => frames.getStore();
export const currentJob = () => frames.getStore()?.job;
export const within = frames.run.bind(frames);

const nothing = () => {};
export { nothing as ended, nothing as followCalls, nothing as started };

// The compiler wraps each awaited value in these, for the built-in engine.
const same = { value: (/** @type {unknown} */ awaited) => awaited };
Object.defineProperties(globalThis, { __carryMemo: same, __carryMemoThrough: same });
