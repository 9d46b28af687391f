// What a build asks of an instruction, a skill or a tool. No dynamic function, handler or tool is called.

import {
  Mistake,
  Unsupported,
  fieldsOf,
  givenOf,
  instructionOf,
  isDynamic,
  isFields,
  kindOf,
  textOf,
} from "./definitions.js";
import { DISABLED_TOOL } from "./eve.js";
import { loadFrom } from "./modules.js";
import { skillOf } from "./skills.js";
import { approvalOf, responsePolicyOf } from "./tools.js";

const SCOPES = new Map([
  ["session.started", "session"],
  ["turn.started", "turn"],
]);

/** Those of any version of eve. */
const TOOL_FIELDS = `description inputSchema execute approval toModelOutput needsApproval
  approvalKey auth availableInSubagents deferred endsTurn execution label outputSchema`.split(/\s+/);
/** Those that would change the prompt, privacy or spending, and are not used. */
const UNUSED_TOOL_FIELDS = ["approvalKey", "auth", "deferred", "endsTurn", "execution"];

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
  throw new Unsupported(message, "use zod 4, or plain JSON Schema");
}

/** @type {Operations} */
export const operations = {
  DescribeInstruction: (definition) => ({
    definition: isDynamic(definition)
      ? { dynamic: scopesOf(definition) }
      : { static: instructionOf(definition, false) },
  }),

  DescribeSkill(definition, _, { name }) {
    if (isDynamic(definition)) return { definition: { dynamic: scopesOf(definition) } };
    return {
      definition: { static: skillOf(name, definition) },
      unused: givenOf(/** @type {Fields} */ (definition), ["deferred"]),
    };
  },

  DescribeTool(definition, job) {
    if (isDynamic(definition)) throw new Unsupported("it is a dynamic tool", "use `defineTool`");
    if (isFields(definition) && definition.kind === DISABLED_TOOL) return { definition: null };
    const form = "defineTool({ description, inputSchema, execute })";
    const fields = fieldsOf(definition, "a tool", form, TOOL_FIELDS);
    if (typeof fields.execute !== "function") {
      throw new Mistake(`gives \`execute\` as ${kindOf(fields.execute)}`, "make it a function");
    }
    const tool = /** @type {import("./tools.js").Tool} */ (definition);
    const checks_input = tool.inputSchema?.["~standard"]?.validate !== undefined;
    const schema = { ...jsonSchemaOf(tool, job.module) };
    // It would only cost tokens, and some providers refuse it.
    if (checks_input) delete schema.$schema;
    const approval = approvalOf(tool);
    if (isFields(approval)) {
      fieldsOf(approval, "an `approval`", "{ request }", ["request", "response", "prompt"]);
    }
    return {
      definition: {
        description: textOf(fields, "description"),
        schema,
        checks_input,
        has_approval: approval !== undefined,
        has_response: responsePolicyOf(tool) !== undefined,
      },
      unused: givenOf(fields, UNUSED_TOOL_FIELDS),
    };
  },
};
