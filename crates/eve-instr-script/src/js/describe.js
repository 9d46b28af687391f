// Describes an instruction, a skill or a tool. No dynamic function, handler or tool is called.

import {
  EVENTS,
  Mistake,
  Unsupported,
  dynamicFormOf,
  fieldsOf,
  formsAmong,
  functionAt,
  givenOf,
  instructionOf,
  isDynamic,
  isFields,
  kindOf,
  refuseIfInert,
  textOf,
} from "./definitions.js";
import { DISABLED_TOOL, NEVER_ASK } from "./eve.js";
import { follows } from "./host.js";
import { loadFrom } from "./modules.js";
import { skillOf } from "./skills.js";
import { approvalOf, requestPolicyOf, responsePolicyOf } from "./tools.js";

export const TOOL_FORM = "defineTool({ description, inputSchema, execute })";
/** The fields that a tool has in any version of eve. */
const TOOL_FIELDS = `description inputSchema execute approval toModelOutput needsApproval
  approvalKey auth availableInSubagents deferred endsTurn execution label outputSchema`.split(/\s+/);
/** The fields that affect the prompt, privacy or spending in eve, but that eve-instr ignores. */
export const UNUSED_TOOL_FIELDS = ["approvalKey", "auth", "execution"];

/**
 * The scopes at which a dynamic definition runs.
 * @param {Fields} definition
 * @param {boolean} allowsSteps Whether it may handle `step.started`.
 */
export function scopesOf({ evaluate, events, ...rest }, allowsSteps) {
  if (typeof evaluate === "function") return ["function"];
  if (!isFields(events) || Object.keys(rest).some((name) => name !== "kind")) {
    const fix = 'give it `(ctx) => …`, or `{ events: { "turn.started": (event, ctx) => … } }`';
    throw new Mistake("calls `defineDynamic` with neither a function nor just `events`", fix);
  }
  const handlers = Object.entries(events).filter(([, handle]) => handle !== undefined);
  for (const [event, handle] of handlers) {
    if (!Object.values(EVENTS).includes(event) || (event === EVENTS.function && !allowsSteps)) {
      const fix =
        "use `session.started` or `turn.started`, " +
        "or `defineDynamic((ctx) => …)` to run before each model call";
      throw new Mistake(`handles the unsupported event \`${event}\``, fix);
    }
    if (typeof handle !== "function") {
      throw new Mistake(`handles \`${event}\` with ${kindOf(handle)}`, "make it a function");
    }
  }
  return Object.entries(EVENTS).filter(([, event]) => events[event] !== undefined).map(([scope]) => scope);
}

/**
 * Caches converted JSON Schemas. A dynamic tool function runs before each model call, and usually returns the
 * same schemas.
 * @type {WeakMap<object, Fields>}
 */
const converted = new WeakMap();

/**
 * @param {Fields & { "~standard"?: import("./tools.js").Standard }} schema
 * @param {Job} job
 * @returns {Promise<Fields>}
 */
async function jsonSchemaOf(schema, job) {
  const standard = schema?.["~standard"];
  if (standard?.jsonSchema) return standard.jsonSchema.input({ target: "draft-07" });
  // A schema that was created by the AI SDK's `jsonSchema()`.
  if (Symbol.for("vercel.ai.schema") in Object(schema)) return Object(await schema.jsonSchema);
  if (standard === undefined) return fieldsOf(schema, "an `inputSchema`", '{ type: "object" }');
  if ("_zod" in schema) {
    const zod = /** @type {{ toJSONSchema: Function }} */ (loadFrom(job.module, "zod/v4/core", true));
    return zod.toJSONSchema(schema, { io: "input", target: "draft-7" });
  }
  const message = `has a schema from ${standard.vendor} that cannot give its JSON Schema`;
  throw new Unsupported(message, "use zod 4, or plain JSON Schema");
}

/**
 * A copy of `schema` in which each object has `additionalProperties: false`, unless that is a schema. It follows
 * only the keywords that eve's AI SDK follows, so that the model sees the same schema as on eve.
 * @param {any} schema
 * @returns {any}
 */
function closed(schema) {
  if (Array.isArray(schema)) return schema.map(closed);
  if (!isFields(schema)) return schema;
  const copy = { ...schema };
  for (const keyword of ["items", "allOf", "anyOf", "oneOf", "additionalProperties"]) {
    if (keyword in copy) copy[keyword] = closed(copy[keyword]);
  }
  for (const keyword of ["properties", "definitions"]) {
    const named = copy[keyword];
    if (!isFields(named)) continue;
    copy[keyword] = Object.fromEntries(Object.entries(named).map(([name, inner]) => [name, closed(inner)]));
  }
  if ([copy.type].flat().includes("object") && !isFields(copy.additionalProperties)) {
    copy.additionalProperties = false;
  }
  return copy;
}

/**
 * @param {unknown} definition
 * @param {Job} job
 */
export async function describeTool(definition, job) {
  const fields = fieldsOf(definition, "a tool", TOOL_FORM, TOOL_FIELDS);
  refuseIfInert(fields.execute);
  functionAt(fields, "execute");
  if (fields.toModelOutput) functionAt(fields, "toModelOutput");
  const tool = /** @type {import("./tools.js").Tool} */ (definition);
  const [inputSchema, endsTurn] = [tool.inputSchema ?? { type: "object", properties: {} }, tool.endsTurn ?? false];
  if (!["boolean", "function"].includes(typeof endsTurn)) {
    throw new Mistake(`gives \`endsTurn\` as ${kindOf(endsTurn)}`, "make it true, or a function");
  }
  const checks_input = inputSchema?.["~standard"]?.validate !== undefined;
  let schema = converted.get(inputSchema) ?? { ...(await jsonSchemaOf(inputSchema, job)) };
  if (checks_input && !converted.has(inputSchema)) {
    if (follows("closedSchemas")) schema = closed(schema);
    // `$schema` would only cost tokens, and some providers refuse it.
    delete schema.$schema;
    converted.set(inputSchema, schema);
  }
  const approval = approvalOf(tool);
  if (isFields(approval)) {
    fieldsOf(approval, "an `approval`", "{ request }", ["request", "response", "prompt"]);
    if (responsePolicyOf(tool) !== undefined) functionAt(approval, "response");
  }
  return {
    description: textOf(fields, "description"),
    schema,
    checks_input,
    has_approval: approval !== undefined,
    never_asks: requestPolicyOf(tool) === NEVER_ASK,
    has_response: responsePolicyOf(tool) !== undefined,
    is_deferred: fields.deferred === true,
    always_ends_turn: endsTurn === true,
  };
}

/** @param {unknown} definition */
const isDisabled = (definition) => isFields(definition) && definition.kind === DISABLED_TOOL;

/**
 * The names of the API forms that a definition uses and that only some versions of eve accept.
 * @param {unknown} definition
 */
const formsOf = (definition) =>
  isDynamic(definition) ? [dynamicFormOf(definition)] : formsAmong(definition, ["markdown", "needsApproval"]);

/** @type {Operations} */
export const operations = {
  DescribeInstruction: (definition) => ({
    definition: isDynamic(definition)
      ? { dynamic: scopesOf(definition, false) }
      : { static: instructionOf(definition, false) },
    forms: formsOf(definition),
  }),

  DescribeSkill: (definition, _, { name }) => ({
    definition: isDynamic(definition)
      ? { dynamic: scopesOf(definition, false) }
      : { static: skillOf(name, definition) },
    forms: formsOf(definition),
  }),

  async DescribeTool(definition, job) {
    const forms = formsOf(definition);
    if (isDynamic(definition)) return { definition: { dynamic: scopesOf(definition, true) }, forms };
    if (isDisabled(definition)) return { definition: null };
    return {
      definition: { static: await describeTool(definition, job) },
      unused: givenOf(/** @type {Fields} */ (definition), UNUSED_TOOL_FIELDS),
      forms,
    };
  },

  async RedescribeTool(definition, job) {
    if (isDynamic(definition) || isDisabled(definition)) return null;
    // Drop unknown fields, which a tool in a manifest of format 1 may have.
    const { inputSchema, ...rest } = Object.fromEntries(TOOL_FIELDS.map((name) => [name, Object(definition)[name]]));
    try {
      return await describeTool({ inputSchema, ...rest }, job);
    } catch (error) {
      if (inputSchema?.["~standard"]?.validate === undefined) throw error;
      return { ...(await describeTool(rest, job)), schema: null, checks_input: true };
    }
  },
};
