// Rust's entry point: loads a definition, runs an operation on it, and reports the result.

import { evaluate } from "./context.js";
import { ended, started, within } from "./current.js";
import { Mistake, Unsupported, instructionOf, refuseIfInert } from "./definitions.js";
import { learnChannels, takeRetiredCalls } from "./eve.js";
import { encode, forgetReads, refusalCode } from "./host.js";
import { whileLoading } from "./inert.js";
import "./modules.js";

const { native } = import.meta;

/** @type {Map<string, Promise<unknown>>} */
const loading = new Map();
/**
 * The definitions that have loaded, so that using one again takes no `await`.
 * @type {Map<string, unknown>}
 */
const definitions = new Map();

/** @param {string} module */
async function load(module) {
  const exported = (await import(`entry:${module}`)).default;
  if (exported === undefined) {
    throw new Mistake("has no default export", "put `export default` before its definition");
  }
  refuseIfInert(exported);
  await learnChannels(module);
  const definition = await (typeof exported === "function" ? exported() : exported);
  definitions.set(module, definition);
  return definition;
}

/** @type {Operations} */
const operations = {
  async ResolveInstruction(definition, job, { scope }) {
    const result = await evaluate(definition, job, scope);
    return result === null || result === undefined ? null : instructionOf(result, scope !== "function");
  },
};

/**
 * The module that implements each remaining operation. An instance compiles a module on first use.
 * @type {Record<Exclude<keyof Requests, "ResolveInstruction">, string>}
 */
const HOMES = {
  DescribeInstruction: "./describe.js",
  DescribeSkill: "./describe.js",
  DescribeTool: "./describe.js",
  RedescribeTool: "./describe.js",
  DescribeSettings: "./settings.js",
  DescribeApproval: "./settings.js",
  HasApproval: "./settings.js",
  ResolveModel: "./settings.js",
  CheckUsage: "./settings.js",
  DescribeMemory: "./memory.js",
  ResolveMemoryScope: "./memory.js",
  Recall: "./memory.js",
  Capture: "./memory.js",
  ResolveMemoryTools: "./memory.js",
  ReadDocument: "./memory.js",
  WriteDocument: "./memory.js",
  ResolveSkills: "./skills.js",
  ResolveTools: "./offers.js",
  ReviewCall: "./tools.js",
  ParseInput: "./tools.js",
  ReviewAnyCall: "./tools.js",
  ReviewDecision: "./tools.js",
  Execute: "./tools.js",
};

/** Bounds the length of a `cause` chain, which may be cyclic. */
const MOST_CAUSES = 8;
const SPARE_BYTES = 1 << 16;

/**
 * @param {unknown} thrown
 * @param {number} [depth]
 * @returns {{ message: string, fix?: string, stack?: string, causes?: string[], is_unsupported?: boolean }}
 */
function failureOf(thrown, depth = 0) {
  if (thrown instanceof Mistake) {
    const { message, fix } = thrown;
    return { message, fix, is_unsupported: thrown instanceof Unsupported };
  }
  if (thrown instanceof Error) {
    const hasCause = (thrown.cause ?? null) !== null && depth < MOST_CAUSES;
    const cause = hasCause ? failureOf(thrown.cause, depth + 1) : undefined;
    return {
      message: thrown.name === "Error" ? String(thrown.message) : String(thrown),
      stack: String(thrown.stack),
      causes: cause && [cause.message, ...(cause.causes ?? [])],
      is_unsupported: ("code" in thrown && thrown.code === refusalCode()) || cause?.is_unsupported,
    };
  }
  if (thrown === null || thrown === undefined) {
    // QuickJS also throws null when out of memory, and the memory may have been freed by now.
    const fix = "throw an `Error` instead, or, if no code throws that, hold less at once";
    return { message: `threw ${thrown}`, fix };
  }
  try {
    return { message: typeof thrown === "string" ? thrown : String(JSON.stringify(thrown)) };
  } catch {
    return { message: "threw something that is not an error" };
  }
}

/**
 * @param {number} id
 * @param {string} module
 * @param {string} json One of the `Requests`, with its `kind`.
 * @param {Job["fact"]} fact
 */
export async function run(id, module, json, fact) {
  let loaded = false;
  // A build notes the reads of each definition afresh.
  if (fact === undefined) {
    forgetReads();
    takeRetiredCalls();
  }
  try {
    if (!loading.has(module)) loading.set(module, whileLoading(() => load(module)));
    const definition = definitions.get(module) ?? (await loading.get(module));
    loaded = true;
    const request = JSON.parse(json);
    const kind = /** @type {keyof typeof HOMES} */ (request.kind);
    if (!operations[kind]) Object.assign(operations, (await import(HOMES[kind])).operations);
    const operation = /** @type {Function} */ (operations[kind]);
    /** @type {Job} */
    const job = { id, module, fact };
    let answer;
    started(job);
    try {
      answer = await within({ job }, operation, definition, job, request);
    } finally {
      ended(job);
      job.beforeEnd?.(job);
    }
    if (fact === undefined) answer.forms = [...(answer.forms ?? []), ...takeRetiredCalls()];
    native.succeed(id, encode(answer));
  } catch (thrown) {
    // An instance caches a module's failure to load, so a retry needs a new instance.
    const poisons_instance = !loaded && fact !== undefined;
    try {
      // QuickJS throws null when it has no memory even for an error. In that case this allocation throws too.
      if (thrown === null) void new ArrayBuffer(SPARE_BYTES);
      native.fail(id, encode({ ...failureOf(thrown), poisons_instance }));
    } catch {
      native.fail(id, '{"message":"InternalError: out of memory"}');
    }
  }
}
