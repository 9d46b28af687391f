// The blocking half of the channel to Rust, which three threads share. ../messages.rs declares it.

import fs from "node:fs";

/**
 * @typedef {{ InstanceConfig: {} } | { SessionFact: { job: number, name: string } }
 *   | { Resolve: { parent: string, specifier: string } } | { Load: { url: string, names?: string[] } }
 *   | { Target: { importer: string, specifier: string, as_import: boolean } }
 *   | { Open: string } | { ModuleAt: string }} BlockingCall
 */

const SOCKET = 4;
const LINE_FEED = 10;
// Saved now, since the agent's code may replace these functions.
const { readSync, readdirSync, rmdirSync, unlinkSync, writeSync } = fs;
const { kill } = process;
const chunk = Buffer.allocUnsafe(64 << 10);

/** A mutex: 1 while a thread is using the socket. */
export let lock = new Int32Array(new SharedArrayBuffer(4));

/** @param {typeof lock} shared The main thread's. */
export function useLock(shared) {
  lock = shared;
}

let isEnding = false;

/** Removes the temporary folder of these scripts. `fs.rm` would call functions that watch.mjs wraps. */
export function removeFiles() {
  const folder = new URL(".", import.meta.url);
  for (const name of readdirSync(folder)) unlinkSync(new URL(name, folder));
  rmdirSync(folder);
}

/**
 * Kills this process and its children, which Rust has put in a process group of their own.
 * @returns {never}
 */
export function end() {
  isEnding = true;
  try {
    removeFiles();
  } finally {
    kill(0, "SIGKILL");
  }
  throw new Error("Node is still running");
}

/** @param {string} line */
function write(line) {
  const bytes = Buffer.from(line);
  for (let sent = 0; sent < bytes.length; ) sent += writeSync(SOCKET, bytes, sent);
}

function read() {
  const parts = [];
  for (;;) {
    const length = readSync(SOCKET, chunk);
    if (length === 0) end();
    const part = chunk.subarray(0, length);
    if (part[length - 1] === LINE_FEED) return Buffer.concat([...parts, part]).toString();
    parts.push(Buffer.from(part));
  }
}

/**
 * @param {string} line
 * @param {boolean} isQuestion
 */
function exchange(line, isQuestion) {
  // While exiting, this thread may hold the lock already, so waiting for the lock would deadlock.
  if (isEnding) kill(0, "SIGKILL");
  while (Atomics.compareExchange(lock, 0, 0, 1) !== 0) Atomics.wait(lock, 0, 1);
  try {
    write(line);
    return isQuestion ? read() : "";
  } catch {
    return end();
  } finally {
    Atomics.store(lock, 0, 0);
    Atomics.notify(lock, 0, 1);
  }
}

/** @param {string} notice As JSON. */
export const tell = (notice) => void exchange(`${notice}\n`, false);

/** @param {string} question As JSON, like the answer. */
export function askInJson(question) {
  const answer = exchange(`?${question}\n`, true);
  if (answer.startsWith("-")) throw new Error(JSON.parse(answer.slice(1)));
  return answer.slice(1);
}

/** @type {(question: BlockingCall) => any} */
export const ask = (question) => JSON.parse(askInJson(JSON.stringify(question)));

/**
 * Reports why the process ends, and kills it. Skips the lock, which a paused thread may hold.
 * @param {string} message
 * @param {string} stack
 * @param {string} [detail] Text that may hold one session's data, so only the operator sees it.
 */
export function fatal(message, stack, detail) {
  const Fatal = { message, detail: detail?.toWellFormed(), stack: stack.toWellFormed() };
  try {
    write(`${JSON.stringify({ Fatal })}\n`);
  } finally {
    end();
  }
}
