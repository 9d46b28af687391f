// Approving and running a tool's calls. Rust has already checked input against a plain schema.

import { toolContext, unavailable } from "./context.js";
import { within } from "./current.js";
import { isFields, jsonText, plainOutputOf } from "./definitions.js";
import { ASK_ONCE, defaultModelOutput, policyOf } from "./eve.js";

/**
 * @typedef {{ message: string, path?: (PropertyKey | { key: PropertyKey })[] }} Issue
 * @typedef {{ value?: unknown, issues?: Issue[] }} Checked
 * @typedef {object} Standard
 * @property {string} [vendor]
 * @property {(input: unknown) => Checked | Promise<Checked>} [validate]
 * @property {{ input(options: { target: string }): Fields }} [jsonSchema]
 * @typedef {object} Tool
 * @property {Fields & { "~standard"?: Standard }} [inputSchema]
 * @property {Function} execute
 * @property {Function} [toModelOutput]
 * @property {boolean | Function} [endsTurn]
 * @property {unknown} [approval]
 * @property {unknown} [needsApproval] The earlier name of `approval`.
 */

/**
 * The dynamic tools of each offer, by name. offers.js fills and empties it.
 * @type {Map<number, Map<string, Tool>>}
 */
export const offers = new Map();

/** @type {(definition: unknown, call: ToolInvocation) => Tool} */
function toolOf(definition, { offered }) {
  if (offered === undefined) return /** @type {Tool} */ (definition);
  const tool = offers.get(offered[0])?.get(offered[1]);
  if (tool !== undefined) return tool;
  throw new Error("the tool did not run, since its code has been stopped; call it again");
}

/** @param {Tool} tool */
export const approvalOf = (tool) => tool.approval ?? tool.needsApproval ?? undefined;

/**
 * The policy that decides whether a call waits.
 * @param {Tool} tool
 */
export function requestPolicyOf(tool) {
  const approval = approvalOf(tool);
  return policyOf(isFields(approval) ? approval.request : approval);
}

/** @param {Tool} tool */
export function responsePolicyOf(tool) {
  const approval = approvalOf(tool);
  return isFields(approval) ? (approval.response ?? undefined) : undefined;
}

/**
 * Validates the call's input with the tool's own schema. Returns the parsed input, or why it is invalid.
 * @param {Tool} tool
 * @param {ToolInvocation} call
 */
async function callOf(tool, { input, callId, toolName }) {
  const call = { callId, toolName };
  const { value, issues } = (await tool.inputSchema?.["~standard"]?.validate?.(input)) ?? {
    value: input,
  };
  const reasons = issues?.map(({ message, path = [] }) => {
    const place = path.map((step) => String(typeof step === "object" ? step.key : step)).join(".");
    return place ? `${place}: ${message}` : message;
  });
  return { call, input: value, invalid: reasons && `invalid input: ${reasons.join("; ")}` };
}

/**
 * Converts a policy's result to Rust's `Approval`. Anything but a clear yes or no asks for approval.
 * @param {unknown} status
 * @param {"tool" | "agent"} owner
 */
function verdictOf(status, owner) {
  if (status === ASK_ONCE) return "ask_once";
  if (status === undefined || status === false) return "not_needed";
  const { type, reason } = isFields(status) ? status : { type: status, reason: undefined };
  if (type === "approved" || type === "not-applicable") return "not_needed";
  if (type !== "denied") return "ask";
  return { denied: typeof reason === "string" ? reason : `the ${owner}'s approval policy refused it` };
}

/**
 * Returns `result`, or the last value if it is an async iterable. Earlier values are progress reports.
 * @param {Job} job
 * @param {any} result
 */
async function lastOf(job, result) {
  if (result?.[Symbol.asyncIterator] === undefined) return result;
  const reports = result[Symbol.asyncIterator]();
  let last;
  for (;;) {
    const { done, value } = await within({ job }, () => reports.next());
    if (done) return last;
    last = value;
  }
}

/**
 * Whether `result` ends the turn. An `endsTurn` function that throws counts as false.
 * @type {(job: Job, tool: Tool, result: unknown) => Promise<boolean>}
 */
async function endsTurn(job, tool, result) {
  const ends = tool.endsTurn;
  if (typeof ends !== "function") return ends === true;
  try {
    return (await within({ job }, ends.bind(tool), result)) === true;
  } catch {
    return false;
  }
}

/**
 * A JSON replacer for `Set` and `Map`, which would otherwise serialize as `{}`.
 * @type {(name: string, value: unknown) => unknown}
 */
const withCollections = (_, it) => (it instanceof Set ? [...it] : it instanceof Map ? Object.fromEntries(it) : it);

/** @param {unknown} result */
function jsonOrNothing(result) {
  try {
    return jsonText(result);
  } catch {
    return undefined;
  }
}

/** @type {(job: Job, tool: Tool, result: unknown, call: Fields) => Promise<Fields>} */
async function outputOf(job, tool, result, call) {
  if (!tool.toModelOutput) {
    const output = defaultModelOutput(result);
    return { ...plainOutputOf(output), whole: output.type === "text" ? "text" : null };
  }
  const { modelOutputOf } = await import("./outputs.js");
  const context = { ...call, getSandbox: async () => undefined, defaultModelOutput };
  const shown = modelOutputOf(await within({ job }, () => tool.toModelOutput?.(result, context)));
  const json = jsonOrNothing(result);
  return { ...shown, whole: json && { json } };
}

/** @type {Operations} */
export const operations = {
  async ReviewCall(definition, job, request) {
    const tool = toolOf(definition, request.call);
    const { call, input, invalid } = await callOf(tool, request.call);
    if (invalid !== undefined) return { denied: invalid };
    if (approvalOf(tool) === undefined) return null;
    const policy = requestPolicyOf(tool);
    if (typeof policy !== "function") return "ask";
    const owner = isFields(approvalOf(tool)) ? approvalOf(tool) : tool;
    const context = toolContext(job, { ...call, toolInput: input });
    return verdictOf(await within({ job }, policy.bind(owner), context), "tool");
  },

  async ParseInput(definition, _, request) {
    const { input, invalid } = await callOf(toolOf(definition, request.call), request.call);
    if (invalid !== undefined) return { Err: invalid };
    try {
      return { Ok: JSON.parse(JSON.stringify(input ?? null, withCollections)) };
    } catch {
      // A schema may transform the input into something that JSON cannot hold.
      return { Ok: request.call.input };
    }
  },

  async ReviewAnyCall(definition, job, { call: { callId, toolName, input } }) {
    const policy = policyOf(/** @type {Fields} */ (definition).approval);
    if (typeof policy !== "function") return policy === undefined ? null : "ask";
    const context = toolContext(job, { callId, toolName, toolInput: input });
    return verdictOf(await within({ job }, policy.bind(definition), context), "agent");
  },

  async ReviewDecision(definition, job, request) {
    const tool = toolOf(definition, request.call);
    const policy = /** @type {Function | undefined} */ (responsePolicyOf(tool));
    if (policy === undefined) return null;
    const { call, input } = await callOf(tool, request.call);
    const { auth, ...session } = job.fact("session");
    const answer = await within({ job }, policy.bind(approvalOf(tool)), {
      request: { ...call, interactionId: call.callId, toolInput: input, principal: auth.current },
      response: { decision: request.approved ? "approve" : "deny", principal: request.by },
      session: { ...session, initiator: auth.initiator, turn: { id: job.fact("turnId") } },
      auth: { getToken: unavailable("auth.getToken")(), requireAuth: unavailable("auth.requireAuth")() },
    });
    // Anything but an explicit "allowed" rejects the decision.
    if (answer?.status === "allowed") return null;
    return typeof answer?.reason === "string" ? answer.reason : "the tool's response policy refused it";
  },

  async Execute(definition, job, request) {
    const tool = toolOf(definition, request.call);
    const { call, input, invalid } = await callOf(tool, request.call);
    if (invalid !== undefined) return { Err: invalid };
    const result = await lastOf(job, await within({ job }, () => tool.execute(input, toolContext(job, call))));
    const ends_turn = await endsTurn(job, tool, result);
    try {
      return { Ok: { ...(await outputOf(job, tool, result, call)), ends_turn } };
    } catch (cause) {
      // Say that the tool ran. Given only the error, the model would call the tool again.
      const failure = cause instanceof Error ? cause : new Error(String(cause));
      failure.message = `The tool ran, but its result cannot be shown: ${failure.message}`;
      throw failure;
    }
  },
};
