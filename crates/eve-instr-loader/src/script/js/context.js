// The `ctx` that authors' code is given. Each part is fetched from Rust when it is first read.

import { memo, signalOf } from "./memo.js";

/** @param {Job} job */
function sessionOf(job) {
  const [id, current, initiator, sessionId] = job.fact("session");
  const predecessor = sessionId === null ? undefined : { sessionId };
  return { id, auth: { current, initiator }, predecessor };
}

/**
 * @param {Job} job
 * @param {"function" | "array"} history How `messages` is given.
 */
function contextOf(job, history) {
  /** @type {Partial<Record<"session" | "channel" | "turn" | "now" | "model" | "messages", object>>} */
  const seen = {};
  const messages = () => (seen.messages ??= job.fact("messages"));
  return {
    get session() {
      return (seen.session ??= sessionOf(job));
    },
    get channel() {
      return (seen.channel ??= { kind: undefined, metadata: {}, ...job.fact("channel") });
    },
    get turn() {
      return (seen.turn ??= {
        id: job.fact("turnId"),
        status: "running",
        input: [{ kind: "text", text: job.fact("input") }],
      });
    },
    get now() {
      return (seen.now ??= new Date(job.fact("now")));
    },
    get model() {
      return (seen.model ??= { id: job.fact("model") });
    },
    get messages() {
      return history === "array" ? messages() : async () => messages();
    },
    /** @type {(key: unknown, compute: Function) => Promise<unknown>} */
    memo: (key, compute) => memo(job, key, compute),
  };
}

/** @param {Job} job */
export const functionContext = (job) => contextOf(job, "function");

/**
 * @param {string} type
 * @param {Job} job
 */
export function handlerArguments(type, job) {
  const data =
    type === "turn.started"
      ? { turnId: job.fact("turnId") }
      : { predecessor: sessionOf(job).predecessor };
  return /** @type {const} */ ([{ type, data }, contextOf(job, "array")]);
}

/**
 * @param {Job} job
 * @param {Fields} call
 */
export function toolContext(job, call) {
  const context = contextOf(job, "array");
  Object.assign(/** @type {object} */ (context.session), { turn: { id: job.fact("turnId") } });
  Object.defineProperty(context, "abortSignal", { enumerable: true, get: () => signalOf(job) });
  for (const name of ["getSandbox", "getToken", "requireAuth"]) {
    const value = () => {
      throw new Error(`\`ctx.${name}\` is not available in eve-instr`);
    };
    Object.defineProperty(context, name, { value });
  }
  return Object.assign(context, call);
}
