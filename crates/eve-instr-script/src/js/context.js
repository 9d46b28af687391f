// The `ctx` that is passed to authors' code. Each property is fetched from Rust when it is first read.

import { EVENTS, notAsBuilt } from "./definitions.js";
import { ask, refusal } from "./host.js";
import { memo, signalOf } from "./memo.js";

/** @typedef {Record<PropertyKey, ((job: Job) => unknown) | undefined>} Parts */

/** @type {(parts: Parts) => Parts} */
const bare = (parts) => Object.setPrototypeOf(parts, null);

const HANDLER = bare({
  session: (job) => job.fact("session"),
  channel: (job) => ({ kind: undefined, metadata: {}, ...job.fact("channel") }),
  conversation: (job) => ({
    audience: "unknown",
    channel: { kind: job.fact("channel").kind ?? "unknown" },
    environment: "production",
    principalType: Object(job.fact("session").auth.initiator).principalType ?? "anonymous",
  }),
  turn: (job) => ({
    id: job.fact("turnId"),
    status: "running",
    input: [{ kind: "text", text: job.fact("input") }],
  }),
  now: (job) => new Date(job.fact("now")),
  model: (job) => ({ id: job.fact("model") }),
  messages: (job) => job.fact("messages"),
  view: (job) => job.fact("view"),
  memo: (job) => (/** @type {unknown} */ key, /** @type {Function} */ compute) => memo(job, key, compute),
});

const FUNCTION = bare({
  ...HANDLER,
  messages(job) {
    /** @type {Fields[] | undefined} */
    let messages;
    return async () => (messages ??= job.fact("messages"));
  },
});

/** @param {string} name */
export const unavailable = (name) => () => () => {
  throw refusal(`\`ctx.${name}\``);
};

const TOKEN = unavailable("approval.responder.getToken")();

/** @type {(job: Job, name: string) => Fields} */
const skillHandle = (job, name) => ({
  name,
  /** @param {string} path */
  file(path) {
    const text = async () => ask({ kind: "SkillFile", job: job.id, name, path });
    return { text, bytes: async () => new TextEncoder().encode(await text()) };
  },
});

const TOOL = bare({
  ...HANDLER,
  session: (job) => ({ ...job.fact("session"), turn: { id: job.fact("turnId") } }),
  abortSignal: signalOf,
  approval(job) {
    const responder = job.fact("approver");
    if (responder === null) return undefined;
    return { responder: Object.defineProperty(responder, "getToken", { value: TOKEN }) };
  },
  approvedTools: (job) => new Set(job.fact("approvedTools")),
  getSkill: (job) => skillHandle.bind(undefined, job),
  getSandbox: unavailable("getSandbox"),
  getToken: unavailable("getToken"),
  requireAuth: unavailable("requireAuth"),
});

/** The traps of the `ctx` proxy. Getters would work, but take longer to create than most resolvers run. */
class OnDemand {
  /**
   * @param {Job} job
   * @param {Parts} parts
   */
  constructor(job, parts) {
    this.job = job;
    this.parts = parts;
  }

  /** @type {(made: Record<PropertyKey, unknown>, key: PropertyKey) => unknown} */
  get(made, key) {
    // Secrets are never listed, so that logging or spreading `ctx` does not show them.
    if (key === "secrets") return this.job.fact("secrets");
    const make = this.parts[key];
    return make === undefined || key in made ? made[key] : (made[key] = make(this.job));
  }

  /** @type {(made: Fields, key: PropertyKey) => boolean} */
  has(made, key) {
    return key in this.parts || key in made;
  }

  /** @param {Fields} made */
  ownKeys(made) {
    return [...new Set([...Object.keys(this.parts), ...Reflect.ownKeys(made)])];
  }

  /** @type {(made: Fields, key: PropertyKey) => PropertyDescriptor | undefined} */
  getOwnPropertyDescriptor(made, key) {
    this.get(made, key);
    return Reflect.getOwnPropertyDescriptor(made, key);
  }

  /** @param {Fields} made */
  preventExtensions(made) {
    for (const key in this.parts) this.get(made, key);
    return Reflect.preventExtensions(made);
  }
}

/** @type {(job: Job, parts: Parts, given: Fields) => Fields} */
const contextOf = (job, parts, given) => new Proxy(given, new OnDemand(job, parts));

/** @type {(job: Job) => Fields} */
export const functionContext = (job) => contextOf(job, FUNCTION, {});

/** @type {(job: Job, call: Fields) => Fields} */
export const toolContext = (job, call) => contextOf(job, TOOL, call);

/** @type {(type: string, job: Job) => [event: object, context: Fields]} */
export function handlerArguments(type, job) {
  const data =
    type === EVENTS.session
      ? { predecessor: job.fact("session").predecessor }
      : { turnId: job.fact("turnId") };
  return [{ type, data }, contextOf(job, HANDLER, {})];
}

/**
 * Runs a dynamic definition's function, or its handler for `scope`.
 * @param {unknown} definition
 * @param {Job} job
 * @param {Scope} scope
 */
export function evaluate(definition, job, scope) {
  const dynamic = /** @type {{ evaluate?: Function, events: Record<string, Function> }} */ (definition);
  if (typeof dynamic.evaluate === "function") return dynamic.evaluate(functionContext(job));
  const event = EVENTS[scope];
  if (dynamic.events?.[event] === undefined) throw notAsBuilt();
  return dynamic.events[event](...handlerArguments(event, job));
}
