// A thread that kills Node when the Rust process has gone, or the main thread's event loop is stuck.

import { workerData } from "node:worker_threads";

import { fatal, removeFiles, tell, useLock } from "./channel.mjs";

/** @type {{ lock: Parameters<typeof useLock>[0], stalled: Int32Array, tick: number, busyTime: number }} */
const { lock, stalled, tick, busyTime } = workerData;
/** Rust replaces these two messages with one that names the limit. */
const [INTERRUPTED, BLOCKED] = ["InternalError: interrupted", "InternalError: blocked"];
/** A process that gets less than this share of a core is waiting, and not computing. */
const IDLE_SHARE = 0.02;
/** The timeout, in milliseconds, for getting the main thread's stack. Native code cannot be paused. */
const PAUSE_TIME = 1000;

useLock(lock);
// Node has now loaded every script in the temporary folder, as this one loads last.
removeFiles();

/**
 * Ends the process, and reports where its main thread was.
 * @param {string} reason
 */
async function interrupt(reason) {
  setTimeout(() => fatal(reason, ""), PAUSE_TIME);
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
    fatal(reason, frames.join("\n"));
  });
  session.post("Debugger.enable");
  session.post("Debugger.pause");
}

/** The milliseconds of CPU time that this process has used. */
function cpuTime() {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1000;
}

// An endless loop is detected by CPU time, so that a busy machine is not mistaken for a loop. A blocked call
// uses no CPU, so it is measured in timer ticks, which stop while the machine sleeps.
let [cpuAtPause, cpuAtProgress, ticksBlocked] = [cpuTime(), cpuTime(), 0];
const ticking = setInterval(() => {
  tell('{"Pulse":{}}');
  const cpu = cpuTime();
  const hasPaused = Atomics.exchange(stalled, 0, 1) === 0;
  if (hasPaused) cpuAtPause = cpu;
  if (hasPaused || cpu - cpuAtProgress > busyTime * IDLE_SHARE) [cpuAtProgress, ticksBlocked] = [cpu, 0];
  const isLooping = cpu - cpuAtPause > busyTime;
  if (!isLooping && ticksBlocked++ * tick <= busyTime) return;
  clearInterval(ticking);
  const reason = isLooping ? INTERRUPTED : BLOCKED;
  interrupt(reason).catch(() => fatal(reason, ""));
}, tick);
