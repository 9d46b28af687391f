// Converts the result of a tool's `toModelOutput` to the text and files that the model receives.

import { Mistake, fieldsOf, isFields, kindOf, plainOutputOf, textOf } from "./definitions.js";

/** @param {unknown} value */
const isBytes = (value) => ArrayBuffer.isView(value) || value instanceof ArrayBuffer;

/** @param {unknown[]} parts */
function contentOf(parts) {
  const lines = [];
  const files = [];
  for (const given of parts) {
    const part = fieldsOf(given, "a part of an output", "toolOutputPart.text(…)");
    const data = isFields(part.data) && !isBytes(part.data) ? part.data.data : part.data;
    if (part.type === "text") {
      lines.push(textOf(part, "text"));
    } else if (typeof data === "string") {
      files.push([part.filename ?? `file-${files.length + 1}`, data]);
    } else if (isBytes(data)) {
      throw new Mistake("gives a file as bytes", 'give it as base64, with `toString("base64")`');
    } else {
      lines.push(`[A ${part.type} part was left out.]`);
    }
  }
  return { text: lines.join("\n"), files };
}

/**
 * @param {unknown} output What `toModelOutput` gave.
 * @returns {{ text: string, files: unknown[] }}
 */
export function modelOutputOf(output) {
  const form = "toolOutput.text(…)";
  const { type, value } = fieldsOf(output, "an output for the model", form);
  if (type === "text" || type === "json") return plainOutputOf({ type, value });
  if (type === "content" && Array.isArray(value)) return contentOf(value);
  if (type === "content") throw new Mistake(`gives content as ${kindOf(value)}`, "make it an array of parts");
  throw new Mistake("gives an output whose `type` is not text, json or content", `use \`${form}\``);
}
