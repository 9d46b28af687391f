// Replaces ../../js/current.js on Node. The jobs of all sessions run together here, so code with no
// frame belongs to no job.

import { AsyncLocalStorage } from "node:async_hooks";

/** @type {AsyncLocalStorage<{ job: Job, isInMemo?: boolean }>} */
const frames = new AsyncLocalStorage();

export const current = () => frames.getStore();
export const currentJob = () => frames.getStore()?.job;
export const within = frames.run.bind(frames);

const nothing = () => {};
export { nothing as ended, nothing as followCalls, nothing as started };
