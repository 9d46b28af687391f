// The one way in from Rust: loads a definition, runs an operation on it, and reports the result.

import { functionContext, handlerArguments } from "./context.js";
import { Mistake, instructionOf } from "./definitions.js";
import "./modules.js";

const { native } = import.meta;

/** @type {Map<string, Promise<unknown>>} */
const loading = new Map();
/**
 * Those that have loaded, so that using one again takes no `await`.
 * @type {Map<string, unknown>}
 */
const definitions = new Map();

/** @param {string} module */
async function load(module) {
  const exported = (await import(`entry:${module}`)).default;
  if (exported === undefined) {
    throw new Mistake("has no default export", "put `export default` before its definition");
  }
  const definition = await (typeof exported === "function" ? exported() : exported);
  definitions.set(module, definition);
  return definition;
}

/**
 * @param {string} event
 * @returns {Operation}
 */
const handler = (event) => async (definition, job) => {
  const { events } = /** @type {{ events: Record<string, Function> }} */ (definition);
  const result = await events[event](...handlerArguments(event, job));
  return result === null || result === undefined ? null : instructionOf(result, true);
};

/** @type {Record<string, Operation>} */
const operations = {
  async function(definition, job) {
    const result = await /** @type {{ evaluate: Function }} */ (definition).evaluate(
      functionContext(job),
    );
    return result === null || result === undefined ? null : instructionOf(result, false);
  },
  "session.started": handler("session.started"),
  "turn.started": handler("turn.started"),
};

/**
 * The other operations are compiled only by engines that need them.
 * @param {string} name
 */
async function fetchOperation(name) {
  if (name === "skills") Object.assign(operations, (await import("./skills.js")).operations);
  else if (name.includes(".")) Object.assign(operations, (await import("./describe.js")).operations);
  else Object.assign(operations, (await import("./tools.js")).operations);
  return operations[name];
}

/**
 * Half of a surrogate pair, as `slice` can leave, is not text to Rust.
 * @param {unknown} value
 */
function encode(value) {
  const json = JSON.stringify(value);
  if (!json.includes("\\ud")) return json;
  return JSON.stringify(value, (_, part) => (typeof part === "string" ? part.toWellFormed() : part));
}

/** @param {unknown} thrown */
function failureOf(thrown) {
  if (thrown instanceof Mistake) return { message: thrown.message, fix: thrown.fix };
  if (thrown instanceof Error) {
    const message = thrown.name === "Error" ? String(thrown.message) : String(thrown);
    return { message, stack: String(thrown.stack) };
  }
  try {
    return { message: typeof thrown === "string" ? thrown : String(JSON.stringify(thrown)) };
  } catch {
    return { message: "threw something that is not an error" };
  }
}

/**
 * @param {number} id
 * @param {string} name
 * @param {string} module
 * @param {string} argument
 * @param {Job["fact"]} fact
 */
export async function run(id, name, module, argument, fact) {
  let loaded = false;
  try {
    if (!loading.has(module)) loading.set(module, load(module));
    const definition = definitions.get(module) ?? (await loading.get(module));
    loaded = true;
    const operation = operations[name] ?? (await fetchOperation(name));
    native.succeed(id, encode(await operation(definition, { id, module, argument, fact })));
  } catch (thrown) {
    // An engine remembers that a module failed, so a session needs a new one to try again.
    const spoils_engine = !loaded && fact !== undefined;
    try {
      native.fail(id, encode({ ...failureOf(thrown), spoils_engine }));
    } catch {
      native.fail(id, '{"message":"null"}');
    }
  }
}
