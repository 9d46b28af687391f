// Approving and running a tool's calls. Rust has already checked input against a plain schema.

import { toolContext, unavailable } from "./context.js";
import { isFields } from "./definitions.js";
import { ASK_ONCE } from "./eve.js";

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
 * @property {unknown} [approval]
 * @property {unknown} [needsApproval] The earlier name of `approval`.
 */

/** @param {Tool} tool */
export const approvalOf = (tool) => tool.approval ?? tool.needsApproval;

/** @param {Tool} tool */
export function responsePolicyOf(tool) {
  const approval = approvalOf(tool);
  return isFields(approval) ? approval.response : undefined;
}

/**
 * The call with its input as the tool's own schema gives it back, or else why that refuses it.
 * @param {Tool} tool
 * @param {Call} call
 */
async function callOf(tool, { input, ...call }) {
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
 * Anything that is not a clear yes or no means asking.
 * @param {unknown} status
 */
function verdictOf(status) {
  if (status === ASK_ONCE) return "ask_once";
  if (status === undefined || status === false) return "run";
  const { type, reason } = isFields(status) ? status : { type: status, reason: undefined };
  if (type === "approved" || type === "not-applicable") return "run";
  if (type !== "denied") return "ask";
  return { deny: typeof reason === "string" ? reason : "the tool's approval policy refused it" };
}

/** @param {unknown} result */
const asText = (result) => (typeof result === "string" ? result : (JSON.stringify(result) ?? "null"));

/**
 * @typedef {{ type: string, text?: string, data?: string | { data?: unknown }, filename?: string }} Part
 * @param {{ type: string, value: unknown }} output
 */
function modelOutput({ type, value }) {
  if (type === "json") return { text: JSON.stringify(value ?? null), files: [] };
  if (type !== "content") return { text: asText(value), files: [] };
  const lines = [];
  const files = [];
  for (const part of /** @type {Part[]} */ (value)) {
    const base64 = isFields(part.data) ? part.data.data : part.data;
    if (typeof base64 === "string") files.push([part.filename ?? `file-${files.length + 1}`, base64]);
    else lines.push(part.text ?? `[A ${part.type} part was left out.]`);
  }
  return { text: lines.join("\n"), files };
}

/** @type {Operations} */
export const operations = {
  async ReviewCall(definition, job, request) {
    const tool = /** @type {Tool} */ (definition);
    const { call, input, invalid } = await callOf(tool, request.call);
    if (invalid !== undefined) return { deny: invalid };
    const approval = approvalOf(tool);
    const policy = isFields(approval) ? approval.request : approval;
    if (typeof policy !== "function") return policy === false ? "run" : "ask";
    return verdictOf(await policy(toolContext(job, { ...call, toolInput: input })));
  },

  async ReviewDecision(definition, job, request) {
    const tool = /** @type {Tool} */ (definition);
    const policy = /** @type {Function | undefined} */ (responsePolicyOf(tool));
    if (policy === undefined) return null;
    const { call, input } = await callOf(tool, request.call);
    const { auth, ...session } = job.fact("session");
    const answer = await policy({
      request: { ...call, interactionId: call.callId, toolInput: input, principal: auth.current },
      response: { decision: request.approved ? "approve" : "deny", principal: request.by },
      session: { ...session, initiator: auth.initiator, turn: { id: job.fact("turnId") } },
      auth: { getToken: unavailable("auth.getToken")(), requireAuth: unavailable("auth.requireAuth")() },
    });
    // Only a clear yes settles the request.
    if (answer?.status === "allowed") return null;
    return typeof answer?.reason === "string" ? answer.reason : "the tool's response policy refused it";
  },

  async Execute(definition, job, request) {
    const tool = /** @type {Tool} */ (definition);
    const { call, input, invalid } = await callOf(tool, request.call);
    if (invalid !== undefined) return { invalid };
    let result = await tool.execute(input, toolContext(job, call));
    // All but the last value of a generator are progress reports.
    if (result?.[Symbol.asyncIterator] !== undefined) {
      const reports = result;
      result = undefined;
      for await (const report of reports) result = report;
    }
    const shown = tool.toModelOutput ? await tool.toModelOutput(result) : { type: "text", value: result };
    return { output: modelOutput(shown) };
  },
};
