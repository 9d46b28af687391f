// What a build asks of an agent's settings.

import { Mistake, Unsupported, fieldsOf, givenOf, isDynamic, textOf } from "./definitions.js";
import { modelIdOf } from "./models.js";

// Each list has the fields of any version of eve.
const AGENT_FIELDS = `model modelContextWindowTokens modelOptions reasoning compaction approval
  build defaultTools description experimental limits outputSchema tool`.split(/\s+/);
const COMPACTION_FIELDS = ["thresholdPercent", "threshold", "model", "modelContextWindowTokens"];
const LIMITS_FIELDS = `sessionUsage sessionTimeoutMs maxInputTokensPerSession
  maxOutputTokensPerSession maxSubagentDepth maxSubagents`.split(/\s+/);
/** Those that would change the prompt, privacy or spending, and are not used. */
const UNUSED_FIELDS = ["approval", "experimental", "outputSchema"];

/**
 * The id of a model that is given, or else why it has none.
 * @param {unknown} model
 * @returns {Promise<{ id?: string, why?: string }>}
 */
async function identify(model) {
  try {
    return model === undefined ? {} : { id: await modelIdOf(model) };
  } catch (error) {
    if (error instanceof Unsupported) return { why: error.message };
    throw error;
  }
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
  async DescribeSettings(definition) {
    const form = 'defineAgent({ model: "…" })';
    if (isDynamic(definition)) throw new Unsupported("it is dynamic", `use \`${form}\``);
    const agent = fieldsOf(definition, "an agent", form, AGENT_FIELDS);
    const window = agent.modelContextWindowTokens;
    if (window !== undefined && !(Number.isSafeInteger(window) && Number(window) > 0)) {
      const fix = "make it a whole number above zero";
      throw new Mistake("gives `modelContextWindowTokens` as something other than a count", fix);
    }
    const compaction = groupOf(agent, "compaction", COMPACTION_FIELDS);
    const model = await identify(agent.model);
    const settings = {
      model: model.id,
      context_window: window,
      reasoning: agent.reasoning === undefined ? undefined : textOf(agent, "reasoning"),
      model_options: modelOptionsOf(agent),
      compaction_percent: percentOf(compaction),
      compaction_model: (await identify(compaction.model)).id,
    };
    const why = isDynamic(agent.model) ? "has a dynamic model, which is not used" : model.why;
    const unusedInCompaction = givenOf(compaction, ["modelContextWindowTokens"]);
    if (compaction.model && !settings.compaction_model) unusedInCompaction.push("model");
    const limits = givenOf(groupOf(agent, "limits", LIMITS_FIELDS), LIMITS_FIELDS);
    return {
      definition: { settings, unusable_model: why },
      unused: [
        ...givenOf(agent, UNUSED_FIELDS),
        ...unusedInCompaction.map((name) => `compaction.${name}`),
        ...limits.map((name) => `limits.${name}`),
      ],
    };
  },
};
