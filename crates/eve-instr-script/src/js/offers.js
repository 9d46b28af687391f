// Dynamic tools. An offer is the set of tools that one run of a resolver returned. Its closures stay here,
// keyed by the offer's number, for as long as Rust holds the offer.

import { evaluate } from "./context.js";
import { INERT, fieldsOf, givenOf, isFields } from "./definitions.js";
import { TOOL_FORM, UNUSED_TOOL_FIELDS, describeTool } from "./describe.js";
import { ask, refusal } from "./host.js";
import { offers } from "./tools.js";

const FEWEST_TO_SWEEP = 16;
let sweepAt = FEWEST_TO_SWEEP;

/** Drops the offers that Rust has released. To stay cheap, it runs only when the count has doubled. */
function sweep() {
  if (offers.size < sweepAt) return;
  for (const id of ask({ kind: "Released", offers: [...offers.keys()] })) offers.delete(id);
  sweepAt = Math.max(FEWEST_TO_SWEEP, offers.size * 2);
}

/**
 * Keeps `given` as the offer `id`, and describes each of its tools.
 * @param {Job} job
 * @param {number} id
 * @param {unknown} given A map of tools, or null.
 */
export async function offer(job, id, given) {
  const tools = new Map();
  const described = [];
  for (const [name, tool] of Object.entries(fieldsOf(given ?? {}, "a map of tools", `{ name: ${TOOL_FORM} }`))) {
    // Skip a built-in tool of eve that eve-instr lacks with a warning, as a static tool file would.
    const missing = Object(tool)[INERT];
    if (missing) {
      refusal(missing);
    } else {
      described.push([name, await describeTool(tool, job)]);
      tools.set(name, tool);
      for (const field of givenOf(Object(tool), UNUSED_TOOL_FIELDS)) refusal(`A tool's \`${field}\``);
    }
  }
  sweep();
  if (tools.size > 0) offers.set(id, tools);
  return described;
}

/** @type {Operations} */
export const operations = {
  async ResolveTools(definition, job, { scope, name, offer: id }) {
    const given = (await evaluate(definition, job, scope)) ?? {};
    const isMap =
      isFields(given) && typeof given.execute !== "function" && typeof given.description !== "string";
    return offer(job, id, isMap ? given : { [name]: given });
  },
};
