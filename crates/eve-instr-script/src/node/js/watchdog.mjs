// A thread that ends the process when Rust has gone, or when the main thread does not pause.

import { workerData } from "node:worker_threads";

import { fatal, removeFiles, tell, useLock } from "./channel.mjs";

/** @type {{ lock: Parameters<typeof useLock>[0], missed: Int32Array, tick: number, busyTime: number }} */
const { lock, missed, tick, busyTime } = workerData;
/** The built-in engine's words, which Rust turns into the limit that was passed. */
const INTERRUPTED = "InternalError: interrupted";
/** Native code cannot be paused, so it is not asked for long where it is. */
const PAUSE_TIME = 1000;

useLock(lock);
// This file was the last to be read.
removeFiles();

/** Ends the process, and tells where its main thread was. */
async function interrupt() {
  setTimeout(() => fatal(INTERRUPTED, ""), PAUSE_TIME);
  const session = new (await import("node:inspector")).Session();
  /** @type {Map<string, string>} */
  const urls = new Map();
  session.connectToMainThread();
  session.on("Debugger.scriptParsed", ({ params }) => urls.set(params.scriptId, params.url));
  session.on("Debugger.paused", ({ params }) => {
    const frames = params.callFrames.map(
      ({ location: { scriptId, lineNumber, columnNumber = 0 } }) =>
        `at ${urls.get(scriptId)}:${lineNumber + 1}:${columnNumber + 1}`,
    );
    fatal(INTERRUPTED, frames.join("\n"));
  });
  session.post("Debugger.enable");
  session.post("Debugger.pause");
}

// Ticks are counted, so that a machine that slept is not taken for a loop.
const ticking = setInterval(() => {
  tell('{"Pulse":{}}');
  if (Atomics.add(missed, 0, 1) * tick <= busyTime) return;
  clearInterval(ticking);
  interrupt().catch(() => fatal(INTERRUPTED, ""));
}, tick);
