// What a build asks of each kind of module. No dynamic function, handler or tool is called.

import { DYNAMIC, Mistake, fieldsOf, instructionOf, isFields, kindOf, textOf } from "./definitions.js";
import { DISABLED_TOOL } from "./eve.js";
import { loadFrom } from "./modules.js";
import { skillOf } from "./skills.js";
import { approvalOf } from "./tools.js";

const SCOPES = new Map([
  ["session.started", "session"],
  ["turn.started", "turn"],
]);

/** The services that a model's id alone can stand for, by the address of their API. */
const SERVICES = new Map([
  ["https://ai-gateway.vercel.sh/", ""],
  ["https://api.anthropic.com/", "anthropic/"],
  ["https://api.openai.com/", "openai/"],
]);

/**
 * @param {unknown} value
 * @returns {value is Fields}
 */
const isDynamic = (value) => isFields(value) && value.kind === DYNAMIC;

/** @param {Fields} definition */
function scopesOf({ evaluate, events, ...rest }) {
  if (typeof evaluate === "function") return ["function"];
  if (!isFields(events) || Object.keys(rest).some((name) => name !== "kind")) {
    const fix = 'give it `(ctx) => …`, or `{ events: { "turn.started": (event, ctx) => … } }`';
    throw new Mistake("calls `defineDynamic` with neither a function nor just `events`", fix);
  }
  const handlers = Object.entries(events).filter(([, handle]) => handle !== undefined);
  for (const [event, handle] of handlers) {
    if (!SCOPES.has(event)) {
      const fix =
        "use `session.started` or `turn.started`, " +
        "or `defineDynamic((ctx) => …)` to run before each model call";
      throw new Mistake(`handles the unsupported event \`${event}\``, fix);
    }
    if (typeof handle !== "function") {
      throw new Mistake(`handles \`${event}\` with ${kindOf(handle)}`, "make it a function");
    }
  }
  return handlers.map(([event]) => SCOPES.get(event)).sort();
}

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
 * @param {import("./tools.js").Tool} tool
 * @param {string} module
 */
function jsonSchemaOf({ inputSchema = { type: "object", properties: {} } }, module) {
  const standard = inputSchema?.["~standard"];
  if (standard === undefined) return fieldsOf(inputSchema, "an `inputSchema`", '{ type: "object" }');
  if (standard.jsonSchema) return standard.jsonSchema.input({ target: "draft-07" });
  if ("_zod" in inputSchema) {
    const core = /** @type {{ toJSONSchema: Function }} */ (loadFrom(module, "zod/v4/core", true));
    return core.toJSONSchema(inputSchema, { io: "input", target: "draft-7" });
  }
  const message = `has a schema from ${standard.vendor} that cannot give its JSON Schema`;
  throw new Mistake(message, "use zod 4, or plain JSON Schema");
}

/** @type {Record<string, Operation>} */
export const operations = {
  "describe.instructions": (definition) =>
    isDynamic(definition)
      ? { dynamic: scopesOf(definition) }
      : { static: instructionOf(definition, false) },

  "describe.skill": (definition, job) =>
    isDynamic(definition)
      ? { dynamic: scopesOf(definition) }
      : { static: skillOf(job.argument, definition) },

  "describe.settings"(definition) {
    const form = 'defineAgent({ model: "…" })';
    if (isDynamic(definition)) throw new Mistake("it is dynamic", `use \`${form}\``);
    const agent = fieldsOf(definition, "an agent", form);
    const window = agent.modelContextWindowTokens;
    if (window !== undefined && !(Number.isSafeInteger(window) && Number(window) > 0)) {
      const fix = "make it a whole number above zero";
      throw new Mistake("gives `modelContextWindowTokens` as something other than a count", fix);
    }
    const reasoning = agent.reasoning === undefined ? undefined : textOf(agent, "reasoning");
    const model = modelIdOf(agent.model);
    const why = isDynamic(agent.model)
      ? "has a dynamic model, which is not used"
      : "has a model that no id can stand for, which is not used";
    return {
      settings: { model, context_window: window, reasoning },
      unusable_model: model === undefined && agent.model !== undefined ? why : undefined,
    };
  },

  "describe.tool"(definition, job) {
    if (isDynamic(definition)) throw new Mistake("it is a dynamic tool", "use `defineTool`");
    const fields = fieldsOf(definition, "a tool", "defineTool({ description, inputSchema, execute })");
    if (fields.kind === DISABLED_TOOL) return null;
    if (typeof fields.execute !== "function") {
      throw new Mistake(`gives \`execute\` as ${kindOf(fields.execute)}`, "make it a function");
    }
    const tool = /** @type {import("./tools.js").Tool} */ (definition);
    const checks_input = tool.inputSchema?.["~standard"]?.validate !== undefined;
    const schema = { ...jsonSchemaOf(tool, job.module) };
    // It would only cost tokens, and some providers refuse it.
    if (checks_input) delete schema.$schema;
    const has_approval = approvalOf(tool) !== undefined;
    return { description: textOf(fields, "description"), schema, checks_input, has_approval };
  },
};
