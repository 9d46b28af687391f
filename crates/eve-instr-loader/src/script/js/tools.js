// Approving and running a tool's calls. Rust has already checked input against a plain schema.

import { toolContext } from "./context.js";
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

/**
 * The call with its input as the tool's own schema gives it back, or else why that refuses it.
 * @param {Tool} tool
 * @param {Job} job
 */
async function callOf(tool, job) {
  const { input, ...call } = JSON.parse(job.argument);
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

/** @param {{ type: string, value: unknown }} output */
function modelOutput({ type, value }) {
  if (type === "json") return JSON.stringify(value ?? null);
  if (type !== "content") return asText(value);
  const parts = /** @type {{ type: string, text?: string }[]} */ (value);
  return parts.map((part) => part.text ?? `[A ${part.type} part was left out.]`).join("\n");
}

/** @type {Record<string, Operation>} */
export const operations = {
  async approve(definition, job) {
    const tool = /** @type {Tool} */ (definition);
    const { call, input, invalid } = await callOf(tool, job);
    if (invalid !== undefined) return { deny: invalid };
    const approval = approvalOf(tool);
    const policy = isFields(approval) ? approval.request : approval;
    if (typeof policy !== "function") return policy === false ? "run" : "ask";
    return verdictOf(await policy(toolContext(job, { ...call, toolInput: input })));
  },

  async execute(definition, job) {
    const tool = /** @type {Tool} */ (definition);
    const { call, input, invalid } = await callOf(tool, job);
    if (invalid !== undefined) return { Err: invalid };
    let result = await tool.execute(input, toolContext(job, call));
    // All but the last value of a generator are progress reports.
    if (result?.[Symbol.asyncIterator] !== undefined) {
      const reports = result;
      result = undefined;
      for await (const report of reports) result = report;
    }
    return { Ok: tool.toModelOutput ? modelOutput(await tool.toModelOutput(result)) : asText(result) };
  },
};
