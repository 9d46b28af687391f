// A session's events, under the names that eve gives them.

import { wait } from "./host.js";

/**
 * @typedef {{ startIndex?: number, signal?: AbortSignal }} StreamOptions
 * @typedef {{ started?: { predecessor: string | null }, said?: { role: string, text: string } }} Stored
 */

/** @param {Stored | "cleared"} stored */
function eventOf(stored) {
  if (stored === "cleared") {
    return { type: "context.settled", data: { kind: "clear", selects: null } };
  }
  const { started, said } = stored;
  if (said === undefined) {
    const sessionId = started?.predecessor;
    return { type: "session.started", data: sessionId ? { predecessor: { sessionId } } : {} };
  }
  return said.role === "user"
    ? { type: "delivery.consumed", data: { parts: [{ kind: "text", text: said.text }] } }
    : { type: "content.completed", data: { kind: "text", phase: "reply", value: said.text } };
}

/**
 * Yields the session's stored events, and ends without waiting for new events.
 * @param {number | undefined} job
 * @param {string} session
 * @param {StreamOptions} [options]
 */
export async function* stream(job, session, { startIndex = 0, signal } = {}) {
  signal?.throwIfAborted();
  /** @type {string} */
  const json = await new Promise((resolve, reject) => {
    signal?.addEventListener("abort", () => reject(signal.reason));
    wait({ kind: "Events", job, session }).then(resolve, reject);
  });
  yield* /** @type {(Stored | "cleared")[]} */ (JSON.parse(json)).slice(startIndex).map(eventOf);
}
