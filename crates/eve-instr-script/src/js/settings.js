// `agent.ts`: its description for a build, and the parts that run in sessions.

import { evaluate } from "./context.js";
import { Mistake, Unsupported, countOf, dynamicFormOf, fieldsOf, formsAmong, givenOf, isDynamic, isFields, kindOf, refuseIfInert, textOf } from "./definitions.js";
import { NEVER_ASK, policyOf } from "./eve.js";
import { modelIdOf } from "./models.js";

// Each list has the fields of any version of eve.
const AGENT_FIELDS = `model modelContextWindowTokens modelOptions reasoning compaction approval
  build defaultTools description experimental limits outputSchema tool`.split(/\s+/);
const COMPACTION_FIELDS = ["thresholdPercent", "threshold", "model", "modelContextWindowTokens"];
const LIMITS_FIELDS = `sessionUsage sessionTimeoutMs maxInputTokensPerSession
  maxOutputTokensPerSession maxTokenCostUsdPerSession maxSubagentDepth maxSubagents`.split(/\s+/);
const UNUSED_LIMITS = ["maxTokenCostUsdPerSession", "sessionTimeoutMs", "maxSubagentDepth", "maxSubagents"];
const SELECTION_FIELDS = ["model", "reasoning", "modelContextWindowTokens", "modelOptions"];
/** The fields that affect the prompt, privacy or spending in eve, but that eve-instr ignores. */
const UNUSED_FIELDS = ["experimental", "outputSchema"];

/** @param {Fields} agent */
const hasPolicy = (agent) => (policyOf(agent.approval) ?? NEVER_ASK) !== NEVER_ASK;

/** @param {unknown} setting */
const isAbsent = (setting) => setting === undefined || setting === null;

/**
 * The id of `model`, or else why it has none.
 * @param {unknown} model
 * @returns {Promise<{ id?: string, why?: string }>}
 */
async function identify(model) {
  try {
    return isAbsent(model) ? {} : { id: await modelIdOf(model) };
  } catch (error) {
    if (error instanceof Unsupported) return { why: error.message };
    throw error;
  }
}

/**
 * The group of settings under `name`, which may be absent.
 * @param {Fields} owner
 * @param {string} name
 * @param {string[]} [allowed]
 */
const groupOf = (owner, name, allowed) =>
  fieldsOf(owner[name] ?? {}, `\`${name}\``, `${name}: { … }`, allowed);

/** @param {Fields} compaction */
function percentOf(compaction) {
  const name = isAbsent(compaction.thresholdPercent) ? "threshold" : "thresholdPercent";
  const share = compaction[name];
  if (isAbsent(share)) return undefined;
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

/**
 * The model's options, from an agent or from the result of a dynamic model.
 * @param {Fields} owner
 */
const tuningOf = (owner) => ({
  context_window: countOf(owner, "modelContextWindowTokens"),
  reasoning: isAbsent(owner.reasoning) ? undefined : textOf(owner, "reasoning"),
  model_options: modelOptionsOf(owner),
});

/** @param {Fields} limits */
function limitsOf(limits) {
  const tokens = (/** @type {string} */ name) => (limits[name] === false ? undefined : countOf(limits, name));
  if (!isAbsent(limits.sessionUsage) && typeof limits.sessionUsage !== "function") {
    const fix = "use `({ window }) => …`";
    throw new Mistake("gives `limits.sessionUsage` as something other than a function", fix);
  }
  return {
    input_tokens: tokens("maxInputTokensPerSession"),
    output_tokens: tokens("maxOutputTokensPerSession"),
    has_function: !isAbsent(limits.sessionUsage),
  };
}

/** @type {(definition: unknown, allowed?: string[]) => Fields} */
function agentOf(definition, allowed) {
  const form = 'defineAgent({ model: "…" })';
  if (isDynamic(definition)) throw new Unsupported("it is dynamic", `use \`${form}\``);
  return fieldsOf(definition, "an agent", form, allowed);
}

/** @type {Operations} */
export const operations = {
  async DescribeSettings(definition) {
    const agent = agentOf(definition, AGENT_FIELDS);
    const compaction = groupOf(agent, "compaction", COMPACTION_FIELDS);
    const limits = groupOf(agent, "limits", LIMITS_FIELDS);
    const { fallback, ...dynamic } = isDynamic(agent.model)
      ? agent.model
      : { fallback: agent.model };
    const model = await identify(fallback);
    const settings = {
      model: model.id,
      ...tuningOf(agent),
      compaction_percent: percentOf(compaction),
      compaction_model: (await identify(compaction.model)).id,
    };
    const unusedInCompaction = givenOf(compaction, ["modelContextWindowTokens"]);
    if (compaction.model && !settings.compaction_model) unusedInCompaction.push("model");
    const { scopesOf } = await import("./describe.js");
    return {
      definition: {
        settings,
        unusable_model: model.why,
        model_scopes: isDynamic(dynamic) ? scopesOf(dynamic, true) : [],
        limits: limitsOf(limits),
        omits_default_tools: agent.defaultTools === false,
      },
      unused: [
        ...givenOf(agent, UNUSED_FIELDS),
        ...unusedInCompaction.map((name) => `compaction.${name}`),
        ...givenOf(limits, UNUSED_LIMITS).map((name) => `limits.${name}`),
      ],
      forms: [
        ...(isDynamic(dynamic) ? [dynamicFormOf(dynamic)] : []),
        ...formsAmong(compaction, ["threshold", "thresholdPercent"], "compaction."),
        ...formsAmong(limits, ["maxInputTokensPerSession", "maxOutputTokensPerSession"], "limits."),
      ],
    };
  },

  DescribeApproval(definition) {
    const agent = agentOf(definition);
    if (!hasPolicy(agent)) return { definition: "approval" in agent ? false : null };
    refuseIfInert(agent.approval);
    if (typeof agent.approval === "function") return { definition: true };
    throw new Mistake(`gives \`approval\` as ${kindOf(agent.approval)}`, "make it a function, such as `always()`");
  },

  HasApproval: (definition) => ({ definition: hasPolicy(agentOf(definition)) }),

  async ResolveModel(definition, job, { scope }) {
    const given = (await evaluate(/** @type {Fields} */ (definition).model, job, scope)) ?? null;
    if (given === null) return null;
    const isSelection = isFields(given) && "model" in given && !("modelId" in given);
    const selection = fieldsOf(isSelection ? given : { model: given }, "a model", "", SELECTION_FIELDS);
    return { id: await modelIdOf(selection.model), ...tuningOf(selection) };
  },

  async CheckUsage(definition, job) {
    const { limits } = /** @type {{ limits: { sessionUsage: Function } }} */ (definition);
    const { total, window } = job.fact("view");
    return Boolean(await limits.sessionUsage({ total, window }));
  },
};
