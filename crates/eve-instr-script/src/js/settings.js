// What a build asks of an agent's settings.

import { Mistake, Unsupported, fieldsOf, givenOf, isDynamic, isFields, textOf } from "./definitions.js";

// Each list has the fields of any version of eve.
const AGENT_FIELDS = `model modelContextWindowTokens modelOptions reasoning compaction approval
  build defaultTools description experimental limits outputSchema tool`.split(/\s+/);
const COMPACTION_FIELDS = ["thresholdPercent", "threshold", "model", "modelContextWindowTokens"];
const LIMITS_FIELDS = `sessionUsage sessionTimeoutMs maxInputTokensPerSession
  maxOutputTokensPerSession maxSubagentDepth maxSubagents`.split(/\s+/);
/** Those that would change the prompt, privacy or spending, and are not used. */
const UNUSED_FIELDS = ["approval", "experimental", "outputSchema"];

/** The services that a model's id alone can stand for, by the address of their API. */
const SERVICES = new Map([
  ["https://ai-gateway.vercel.sh/", ""],
  ["https://api.anthropic.com/", "anthropic/"],
  ["https://api.openai.com/", "openai/"],
]);

/**
 * An id would send prompts elsewhere than a provider that has its own address, so that has none.
 * @param {unknown} model
 */
function modelIdOf(model) {
  if (typeof model === "string") return model;
  if (!isFields(model) || typeof model.modelId !== "string") return undefined;
  const { baseURL, url } = isFields(model.config) ? model.config : /** @type {Fields} */ ({});
  const address = typeof url === "function" ? url({ path: "/", modelId: model.modelId }) : baseURL;
  const service = [...SERVICES].find(([start]) => `${address}/`.startsWith(start));
  return service && service[1] + model.modelId;
}

/**
 * The settings under `name`, of which there may be none.
 * @param {Fields} owner
 * @param {string} name
 * @param {string[]} [allowed]
 */
const groupOf = (owner, name, allowed) =>
  fieldsOf(owner[name] ?? {}, `\`${name}\``, `${name}: { … }`, allowed);

/** @param {Fields} compaction */
function percentOf(compaction) {
  const name = compaction.thresholdPercent === undefined ? "threshold" : "thresholdPercent";
  const share = compaction[name];
  if (share === undefined) return undefined;
  if (typeof share === "number" && share > 0 && share <= 1) return Math.round(share * 100) || 1;
  const fix = "make it above 0 and at most 1, such as 0.75";
  throw new Mistake(`gives \`compaction.${name}\` as something other than a share`, fix);
}

/** @param {Fields} agent */
function modelOptionsOf(agent) {
  const options = groupOf(agent, "modelOptions", ["providerOptions", "promptCache"]);
  groupOf(options, "providerOptions");
  groupOf(groupOf(options, "promptCache", ["anthropic"]), "anthropic", ["ttl"]);
  return agent.modelOptions ?? undefined;
}

/** @type {Operations} */
export const operations = {
  DescribeSettings(definition) {
    const form = 'defineAgent({ model: "…" })';
    if (isDynamic(definition)) throw new Unsupported("it is dynamic", `use \`${form}\``);
    const agent = fieldsOf(definition, "an agent", form, AGENT_FIELDS);
    const window = agent.modelContextWindowTokens;
    if (window !== undefined && !(Number.isSafeInteger(window) && Number(window) > 0)) {
      const fix = "make it a whole number above zero";
      throw new Mistake("gives `modelContextWindowTokens` as something other than a count", fix);
    }
    const compaction = groupOf(agent, "compaction", COMPACTION_FIELDS);
    const settings = {
      model: modelIdOf(agent.model),
      context_window: window,
      reasoning: agent.reasoning === undefined ? undefined : textOf(agent, "reasoning"),
      model_options: modelOptionsOf(agent),
      compaction_percent: percentOf(compaction),
      compaction_model: modelIdOf(compaction.model),
    };
    const why = isDynamic(agent.model)
      ? "has a dynamic model, which is not used"
      : "has a model that no id can stand for, which is not used";
    const isUnusable = settings.model === undefined && agent.model !== undefined;
    const unusedInCompaction = givenOf(compaction, ["modelContextWindowTokens"]);
    if (compaction.model && !settings.compaction_model) unusedInCompaction.push("model");
    const limits = givenOf(groupOf(agent, "limits", LIMITS_FIELDS), LIMITS_FIELDS);
    return {
      definition: { settings, unusable_model: isUnusable ? why : undefined },
      unused: [
        ...givenOf(agent, UNUSED_FIELDS),
        ...unusedInCompaction.map((name) => `compaction.${name}`),
        ...limits.map((name) => `limits.${name}`),
      ],
    };
  },
};
