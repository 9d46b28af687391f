// The modules of eve that agents can import. eve.d.ts declares them for editors.

import { currentJob } from "./current.js";
import { DYNAMIC, MODEL, isFields } from "./definitions.js";

export const DISABLED_TOOL = "eve:disabled-tool";
/** What the policy from `once()` answers. The runtime knows what was approved before. */
export const ASK_ONCE = Object.freeze({ type: "user-approval" });

/**
 * Definitions are checked where they are used, so that plain objects work as well.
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

/** @type {(status: unknown) => () => () => unknown} */
const policy = (status) => () => () => status;

/**
 * @param {Iterable<{ type: string, data: Fields }>} events
 * @param {{ maxMessages?: number }} [options]
 */
function transcriptOf(events, { maxMessages } = {}) {
  if (maxMessages !== undefined && !(Number.isSafeInteger(maxMessages) && maxMessages > 0)) {
    throw new TypeError("`maxMessages` must be a whole number above zero");
  }
  const messages = [];
  for (const { type, data } of events) {
    if (type === "context.settled") {
      messages.length = 0;
    } else if (type === "content.completed") {
      messages.push({ role: "assistant", text: String(data.value) });
    } else if (type === "delivery.consumed") {
      const parts = /** @type {{ text: string }[]} */ (data.parts);
      messages.push({ role: "user", text: parts.map((part) => part.text).join("\n") });
    }
  }
  return { messages: messages.filter(({ text }) => text.trim()).slice(-(maxMessages ?? Infinity)) };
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

/** @type {Record<string, Fields | undefined>} */
export const provided = {
  eve: { defineAgent: define, defineDynamic },
  "eve/client": { transcriptOf },
  "eve/instructions": { defineInstructions: define, defineDynamic },
  "eve/models": { defineDynamic },
  "eve/models/anthropic": { anthropic: modelsOf("anthropic", "claude-sonnet-5") },
  "eve/models/openai": { openai: modelsOf("openai", "gpt-6-luna-fast") },
  "eve/server": { sessions },
  "eve/skills": { defineSkill: define, defineDynamic },
  "eve/tools": {
    defineTool: define,
    defineDynamic,
    disableTool: () => ({ kind: DISABLED_TOOL }),
    toolOutput: { text: output("text"), json: output("json"), content: output("content") },
    toolOutputPart,
  },
  "eve/tools/approval": {
    always: policy("user-approval"),
    auto: policy("user-approval"),
    never: policy("not-applicable"),
    once: policy(ASK_ONCE),
  },
};
