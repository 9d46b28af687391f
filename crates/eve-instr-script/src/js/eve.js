// The modules of eve that agents can import. eve.d.ts declares them for editors.

import { currentJob } from "./current.js";
import { DYNAMIC, MODEL, isFields } from "./definitions.js";
import { ask, refusal } from "./host.js";
import { defineState } from "./state.js";

export const DISABLED_TOOL = "eve:disabled-tool";
/** The key under which the provider that `fileMemory` returns stores its options. */
export const FILE_MEMORY = "eve:file-memory";
export const IN_MEMORY = Object.freeze({});
/** The result of the `once()` policy. The runtime knows which tools were approved before. */
export const ASK_ONCE = Object.freeze({ type: "user-approval" });

/**
 * The identity function. Definitions are validated where they are used, so that plain objects work too.
 * @param {unknown} definition
 */
const define = (definition) => definition;

/** @param {unknown} source */
const defineDynamic = (source) =>
  isFields(source) ? { ...source, kind: DYNAMIC } : { kind: DYNAMIC, evaluate: source };

/** @type {(creator: string, usual: string) => (name?: string) => Fields} */
const modelsOf =
  (creator, usual) =>
  (name = usual) => ({ kind: MODEL, id: `${creator}/${name.trim().replace(`${creator}/`, "")}` });

/** @type {(type: string) => (value: unknown) => Fields} */
const output = (type) => (value) => ({ type, value });

/** The policy that `never()` returns. A build recognises it, so that reports know the tool cannot park. */
export const NEVER_ASK = () => "not-applicable";

/**
 * The policy that an `approval` gives, on a tool or in `agent.ts`. `false` means `never()`.
 * @param {unknown} approval
 */
export const policyOf = (approval) => (approval === false ? NEVER_ASK : (approval ?? undefined));

/** @type {(status: unknown) => () => () => unknown} */
const policy = (status) => () => () => status;

/**
 * Converts one of eve's events to Rust's `SessionEvent`. Returns none if transcripts ignore the event.
 * @param {{ type: string, data: Fields }} event
 * @returns {unknown[]}
 */
function storedEventsOf({ type, data }) {
  /** @type {(role: string, text: string) => unknown[]} */
  const said = (role, text) => [{ said: { role, text: text.toWellFormed() } }];
  if (type === "context.settled") return ["cleared"];
  if (type === "content.completed") return said("assistant", String(data.value));
  if (type !== "delivery.consumed") return [];
  const parts = /** @type {{ text: string }[]} */ (data.parts);
  return said("user", parts.map((part) => part.text).join("\n"));
}

/**
 * @param {Iterable<{ type: string, data: Fields }>} events
 * @param {{ maxMessages?: number }} [options]
 */
function transcriptOf(events, { maxMessages } = {}) {
  if (maxMessages !== undefined && !(Number.isSafeInteger(maxMessages) && maxMessages > 0)) {
    throw new TypeError("`maxMessages` must be a whole number above zero");
  }
  const stored = [...events].flatMap(storedEventsOf);
  return { messages: ask({ kind: "Transcript", events: stored, most: maxMessages }) };
}

const toolOutputPart = {
  text: (/** @type {string} */ text) => ({ type: "text", text }),
  /** @type {(data: string, about: Fields) => Fields} */
  file: (data, about) => ({ type: "file", data: { type: "data", data }, ...about }),
  /** @type {(url: string, about: Fields) => Fields} */
  fileUrl: (url, about) => ({ type: "file", data: { type: "url", url }, ...about }),
};

const sessions = {
  attach: (/** @type {string} */ session) => ({
    /** @param {import("./sessions.js").StreamOptions} [options] */
    async *stream(options) {
      const job = currentJob()?.id;
      yield* (await import("./sessions.js")).stream(job, session, options);
    },
  }),
};

/** @type {Set<string>} */
const retiredCalls = new Set();

/** Returns and clears the names of the deprecated functions that were called, for a build's warnings. */
export function takeRetiredCalls() {
  const names = [...retiredCalls];
  retiredCalls.clear();
  return names;
}

// Packages for earlier versions of eve declare their tools' closures with these two functions.
/** @param {{ callback: Function, closure: unknown }} durable */
function defineDurableCallback({ callback, closure }) {
  retiredCalls.add("defineDurableCallback");
  return callback.bind(undefined, closure);
}

/** @param {{ schema: Function, closure: unknown }} durable */
function defineDurableSchema({ schema, closure }) {
  retiredCalls.add("defineDurableSchema");
  return schema(closure);
}

/**
 * Offloads nothing: there is no sandbox. The runtime shortens a large result, and the model can page it.
 * @param {{ toModelOutput?: Function }} [options]
 * @returns {(result: unknown, context?: Fields) => unknown}
 */
const offloadContent =
  ({ toModelOutput } = {}) =>
  (result, context) =>
    toModelOutput ? toModelOutput(result, context) : defaultModelOutput(result);

/** @param {unknown} result */
export const defaultModelOutput = (result) => output(typeof result === "string" ? "text" : "json")(result ?? null);

/** @returns {Fields} */
function selectors() {
  /** @type {(view: View, filter?: Fields) => Fields[]} */
  const calls = (view, filter = {}) =>
    view.calls.filter((call) =>
      Object.entries(filter).every(([name, wanted]) => wanted === undefined || call[name] === wanted),
    );
  /** @type {(view: View, callId: string) => Fields | undefined} */
  const call = (view, callId) => view.calls.findLast((other) => other.callId === callId);
  return {
    calls,
    call,
    callState: (/** @type {View} */ view, /** @type {string} */ id) => call(view, id)?.state,
    turns: (/** @type {View} */ view) => view.turns,
    turn: (/** @type {View} */ view, /** @type {string} */ id) => view.turns.find((turn) => turn.turnId === id),
    activeTurn: (/** @type {View} */ view) => view.turns.find((turn) => turn.status === "running"),
    usage: (/** @type {View} */ view) => ({ total: view.total }),
  };
}

/** @param {{ session: SessionFacts["session"] }} context */
export function byPrincipal({ session }) {
  const caller = session.auth.current;
  return caller === null ? null : ask({ kind: "ScopeOf", caller: { ...caller, attributes: {} } });
}

/** @param {unknown} error */
export const isConflict = (error) => isFields(error) && error.name === "MemoryDocumentConflictError";

/** @returns {Fields} */
function fileMemories() {
  class MemoryDocumentConflictError extends Error {
    name = "MemoryDocumentConflictError";

    /** @param {string} key */
    constructor(key) {
      super("the memory's document has changed since it was read");
      this.key = key;
    }

    static is = isConflict;
  }
  return {
    fileMemory: (options = {}) => ({ [FILE_MEMORY]: options }),
    inMemory: () => IN_MEMORY,
    MemoryDocumentConflictError,
  };
}

/**
 * Maps each channel file's default export to its kind. Undefined until `eve/channels` is imported.
 * @type {Map<unknown, string> | undefined}
 */
let channelKinds;

/**
 * Adds the channels that `module` imports to `channelKinds`.
 * @param {string} module
 */
export function learnChannels(module) {
  if (channelKinds === undefined) return undefined;
  /** @type {(channel: [string, string]) => Promise<unknown>} */
  const learn = async ([name, id]) => channelKinds?.set((await import(`entry:${id}`)).default, `channel:${name}`);
  return Promise.all(ask({ kind: "Channels", module }).map(learn));
}

/** @returns {Fields} */
function channels() {
  const kinds = (channelKinds = new Map());
  /** @type {(channel: { kind?: string }, definition: unknown) => boolean} */
  const isChannel = ({ kind }, definition) => {
    if (!kind?.startsWith("channel:")) return false;
    if (kinds.has(definition)) return kinds.get(definition) === kind;
    throw refusal("`isChannel` of an unknown channel", "; pass the default export of a file in channels/");
  };
  return { isChannel };
}

/** @type {Record<string, (() => Fields) | undefined>} */
const MAKERS = {
  eve: () => ({ defineAgent: define, defineDynamic }),
  "eve/channels": channels,
  "eve/client": () => ({ transcriptOf }),
  "eve/context": () => ({ defineState }),
  "eve/events": selectors,
  "eve/instructions": () => ({ defineInstructions: define, defineDynamic }),
  "eve/memory": () => ({
    defineMemory: define,
    defineMemoryProvider: define,
    defaultNamespace: (/** @type {{ slot: string }} */ { slot }) => slot,
  }),
  "eve/memory/file": fileMemories,
  "eve/memory/scope": () => ({ byPrincipal }),
  "eve/models": () => ({ defineDynamic }),
  "eve/models/anthropic": () => ({ anthropic: modelsOf("anthropic", "claude-sonnet-5") }),
  "eve/models/openai": () => ({ openai: modelsOf("openai", "gpt-6-luna-fast") }),
  "eve/server": () => ({ sessions }),
  "eve/skills": () => ({ defineSkill: define, defineDynamic }),
  "eve/tools": () => ({
    defineTool: define,
    defineDynamic,
    defineDurableCallback,
    defineDurableSchema,
    disableTool: () => ({ kind: DISABLED_TOOL }),
    offloadContent,
    toolOutput: { text: output("text"), json: output("json"), content: output("content") },
    toolOutputPart,
  }),
  "eve/tools/approval": () => ({
    always: policy("user-approval"),
    auto: policy("user-approval"),
    never: () => NEVER_ASK,
    once: policy(ASK_ONCE),
  }),
};

/**
 * The exports of each module, which are made when it is first imported.
 * @type {Record<string, Fields | undefined>}
 */
export const provided = new Proxy(Object.create(null), {
  get: (made, name) => (made[name] ??= MAKERS[String(name)]?.()),
});
