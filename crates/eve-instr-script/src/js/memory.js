// Memory slots. The rules are in Rust, and so is `fileMemory`, apart from an author's own backend.

import { functionContext } from "./context.js";
import { within } from "./current.js";
import { Mistake, countOf, fieldsOf, formsAmong, functionAt, kindOf, refuseIfInert, textOf } from "./definitions.js";
import { FILE_MEMORY, IN_MEMORY, byPrincipal, isConflict } from "./eve.js";
import { signalOf } from "./memo.js";

/**
 * @typedef {Record<string, Function | undefined>} Handlers
 * @typedef {object} Provider
 * @property {Handlers} [recall]
 * @property {Handlers} [capture]
 * @property {Function} [tools]
 * @typedef {{ scope: unknown, namespace?: unknown, provider: Provider & Fields }} Slot
 */

const FORM = "defineMemory({ scope: byPrincipal, provider: fileMemory() })";
/** The fields that a memory has in any version of eve. */
const FIELDS = ["description", "namespace", "provider", "scope", "supersede", "visibility"];

/** @param {unknown} definition */
const providerOf = (definition) => /** @type {Slot} */ (definition).provider;

/** @param {unknown} definition */
const backendOf = (definition) =>
  /** @type {{ backend: Record<string, Function> }} */ (providerOf(definition)[FILE_MEMORY]).backend;

/**
 * The names of a provider's handlers under `group`.
 * @param {Fields} provider
 * @param {string} group
 * @param {string[]} allowed
 */
function handlersOf(provider, group, allowed) {
  const form = `${group}: { "${allowed[0]}"(ctx) { … } }`;
  const handlers = fieldsOf(provider[group] ?? {}, `a \`${group}\``, form, allowed);
  const given = allowed.filter((event) => handlers[event] !== undefined);
  for (const event of given) functionAt(handlers, event);
  return given;
}

/** @param {unknown} options */
function fileOf(options) {
  const form = "fileMemory({ backend, maxCharacters })";
  const fields = fieldsOf(options, "options", form, ["backend", "maxCharacters"]);
  const { backend } = fields;
  const file = { max_characters: countOf(fields, "maxCharacters") };
  if (backend === undefined) return { ...file, backend: "store" };
  if (backend === IN_MEMORY) return { ...file, backend: "process" };
  for (const name of ["read", "write"]) functionAt(fieldsOf(backend, "a `backend`", "{ read, write }"), name);
  return { ...file, backend: "module" };
}

/** @type {(job: Job, memory: Memory, more?: Fields) => Fields} */
function contextOf(job, { slot, key, namespace, value, operationId }, more) {
  /** @type {Fields[] | undefined} */
  let messages;
  return {
    session: job.fact("session"),
    channel: functionContext(job).channel,
    memory: { slot, scope: { key, namespace, value } },
    operationId,
    get abortSignal() {
      return signalOf(job);
    },
    get messages() {
      return (messages ??= job.fact("messages"));
    },
    get turn() {
      const id = job.fact("turnId");
      const { turns } = job.fact("view");
      const earlier = turns.findLast((turn) => turn.turnId !== id);
      const sequence = turns.find((turn) => turn.turnId === id)?.sequence ?? (earlier?.sequence ?? -1) + 1;
      return { id, sequence, input: [{ role: "user", content: job.fact("input") }] };
    },
    ...more,
  };
}

/** @param {unknown} message */
function recordOf(message) {
  const fields = fieldsOf(message, "a recalled message", '{ id, content: "…" }', ["id", "content"]);
  return { id: fields.id === undefined ? undefined : textOf(fields, "id"), content: textOf(fields, "content") };
}

/** @type {Operations} */
export const operations = {
  DescribeMemory(definition) {
    const slot = fieldsOf(definition, "a memory", FORM, FIELDS);
    refuseIfInert(slot.scope);
    if (slot.scope === undefined) throw new Mistake("gives a memory with no `scope`", `use \`${FORM}\``);
    const provider = fieldsOf(slot.provider, "a `provider`", FORM);
    const file = provider[FILE_MEMORY] && fileOf(provider[FILE_MEMORY]);
    const recall = handlersOf(provider, "recall", ["turn.started", "compaction.completed"]);
    const recalls = recall.includes("turn.started");
    if (!recalls && !file) {
      const fix = 'give it `recall: { "turn.started"(ctx) { … } }`';
      throw new Mistake("gives a provider that recalls nothing", fix);
    }
    const captures = handlersOf(provider, "capture", ["turn.completed", "compaction.requested"]);
    if (provider.tools !== undefined) functionAt(provider, "tools");
    const { supersede = "hide" } = slot;
    if (supersede !== "hide" && supersede !== "append") {
      throw new Mistake("gives `supersede` as something unknown", 'use "hide" or "append"');
    }
    return {
      definition: {
        description: slot.description === undefined ? undefined : textOf(slot, "description"),
        file,
        recalls,
        captures_turns: captures.includes("turn.completed"),
        captures_compactions: captures.includes("compaction.requested"),
        has_tools: provider.tools !== undefined,
        keeps_versions: supersede === "append",
      },
      // `recall["compaction.completed"]` needs no warning, since recalled messages survive compaction.
      unused: slot.visibility === "session" ? ["visibility"] : [],
      forms: [
        ...formsAmong(slot, ["supersede", "visibility"]),
        ...(recall.includes("compaction.completed") ? ['recall["compaction.completed"]'] : []),
      ],
    };
  },

  async ResolveMemoryScope(definition, job, { slot }) {
    const { scope, namespace } = /** @type {Slot} */ (definition);
    if (scope === byPrincipal && namespace === undefined) return "by_principal";
    const context = functionContext(job);
    Object.defineProperty(context, "abortSignal", { get: () => signalOf(job) });
    const value = typeof scope === "function" ? await scope.call(definition, context) : scope;
    if (value === null) return null;
    const wrong = [value].flat().filter((part) => typeof part !== "string");
    if (wrong.length > 0) {
      throw new Mistake(`gives a scope with ${kindOf(wrong[0])}`, "give a string, a list of strings, or null");
    }
    const where = { slot, node: "__root__", appRoot: Object(process).cwd() };
    const name = typeof namespace === "function" ? await within({ job }, namespace.bind(definition), where) : namespace;
    if (name === null) return null;
    // `defaultNamespace` returns the slot's name, which is private to the agent. Only a literal is shared.
    const isDefault = namespace === undefined || (typeof namespace === "function" && name === slot);
    return { given: { value, namespace: isDefault ? undefined : textOf({ namespace: name }, "namespace") } };
  },

  async Recall(definition, job, { memory }) {
    const result = await providerOf(definition).recall?.["turn.started"]?.(contextOf(job, memory));
    if (result === null || result === undefined) return [];
    const { messages } = fieldsOf(result, "what was recalled", "{ messages: [{ id, content }] }", ["messages"]);
    if (Array.isArray(messages)) return messages.map(recordOf);
    throw new Mistake(`gives \`messages\` as ${kindOf(messages)}`, "make it an array");
  },

  async Capture(definition, job, { memory, event, tokens }) {
    const compaction = { modelId: job.fact("model"), usageInputTokens: tokens };
    const more = event === "compaction.requested" ? { compaction } : {};
    await providerOf(definition).capture?.[event]?.(contextOf(job, memory, more));
    return null;
  },

  async ResolveMemoryTools(definition, job, { memory, offer: id }) {
    const tools = await providerOf(definition).tools?.(contextOf(job, memory));
    return (await import("./offers.js")).offer(job, id, tools);
  },

  async ReadDocument(definition, job, { key }) {
    const document = await backendOf(definition).read({ key, abortSignal: signalOf(job) });
    if (document === null) return null;
    const fields = fieldsOf(document, "a document or null", "{ content, version }");
    return [textOf(fields, "content"), textOf(fields, "version")];
  },

  async WriteDocument(definition, job, { key, content, expected }) {
    try {
      const change = { key, content, expectedVersion: expected, abortSignal: signalOf(job) };
      await backendOf(definition).write(change);
      return true;
    } catch (error) {
      if (isConflict(error)) return false;
      throw error;
    }
  },
};
