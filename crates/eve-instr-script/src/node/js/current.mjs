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
