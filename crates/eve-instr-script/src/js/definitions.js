// Checks what authors export and return.

import { ask, follows } from "./host.js";

export const DYNAMIC = "eve:dynamic";
export const MODEL = "eve:model";
/** Marks a value from inert.js, and holds its name. */
export const INERT = Symbol("inert");
/** The event of each scope, in the order in which the handlers run. */
export const EVENTS = { session: "session.started", turn: "turn.started", function: "step.started" };

/** An author's value has the wrong shape. `fix` says how to correct it. */
export class Mistake extends Error {
  /**
   * @param {string} message
   * @param {string} [fix]
   */
  constructor(message, fix) {
    super(message);
    this.fix = fix;
  }
}

/** A value that eve accepts and eve-instr does not. */
export class Unsupported extends Mistake {}

/** The error for a definition that lacks a function or a handler that it had in the build. */
export const notAsBuilt = () =>
  new Mistake(
    "is not the same kind of definition here as in the build",
    "build again, with the variables and files that it has here",
  );

/** @param {any} value */
export function refuseIfInert(value) {
  if (value?.[INERT]) throw new Unsupported(`${value[INERT]} is not available in eve-instr`);
}

/**
 * The `names` whose value in `fields` is not undefined, null or false.
 * @param {Fields} fields
 * @param {string[]} names
 */
export const givenOf = (fields, names) => names.filter((name) => (fields[name] ?? false) !== false);

/** @param {unknown} value */
export const jsonText = (value) => JSON.stringify(value) ?? "null";

/**
 * What the model receives for a tool's output of the type `text` or `json`.
 * @param {Fields} output
 */
export const plainOutputOf = ({ type, value }) => ({
  text: type === "text" && typeof value === "string" ? value : jsonText(value),
  files: [],
});

/**
 * Names a value's type, and never its content.
 * @param {unknown} value
 */
export function kindOf(value) {
  if (value === null || value === undefined) return String(value);
  if (Array.isArray(value)) return "an array";
  if (typeof value !== "object") return `a ${typeof value}`;
  const name = Object.getPrototypeOf(value)?.constructor?.name ?? "Object";
  return name === "Object" ? "an object" : `an instance of ${name}`;
}

/**
 * @param {unknown} value
 * @returns {value is Fields}
 */
export function isFields(value) {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/**
 * @param {unknown} value
 * @param {string} what
 * @param {string} form
 * @param {string[]} [allowed]
 */
export function fieldsOf(value, what, form, allowed) {
  refuseIfInert(value);
  if (!isFields(value)) throw new Mistake(`gives ${kindOf(value)}, not ${what}`, `use \`${form}\``);
  if (allowed === undefined) return value;
  // On QuickJS, `for…in` is faster than iterating over `Object.keys`.
  for (const name in value) {
    if (allowed.includes(name) || !Object.hasOwn(value, name)) continue;
    if (name === "markdown" && allowed.includes("content")) {
      const fix = `rename it to \`content\`, as in \`${form}\``;
      throw new Mistake(`gives ${what} with the retired field \`markdown\``, fix);
    }
    const meant = ask({ kind: "Nearest", name, names: allowed });
    const fix = meant
      ? `rename it to \`${meant}\`, if that is what you meant`
      : `remove it, as the fields are ${allowed.join(", ")}`;
    throw new Mistake(`gives ${what} with the unknown field \`${name}\``, fix);
  }
  return value;
}

/**
 * @param {Fields} fields
 * @param {string} name
 */
export function textOf(fields, name) {
  const value = fields[name];
  if (typeof value === "string") return value;
  refuseIfInert(value);
  const fix = value instanceof Promise ? "`await` it" : "make it a string";
  throw new Mistake(`gives \`${name}\` as ${kindOf(value)}`, fix);
}

/**
 * @param {Fields} owner
 * @param {string} name
 */
export function countOf(owner, name) {
  const count = owner[name] ?? undefined;
  if (count === undefined || (Number.isSafeInteger(count) && Number(count) > 0)) return count;
  throw new Mistake(`gives \`${name}\` as something other than a count`, "make it a whole number above zero");
}

/** @type {(owner: Fields, name: string) => void} */
export function functionAt(owner, name) {
  if (typeof owner[name] === "function") return;
  throw new Mistake(`gives \`${name}\` as ${kindOf(owner[name])}`, "make it a function");
}

/**
 * @param {unknown} value
 * @returns {value is Fields}
 */
export const isDynamic = (value) => isFields(value) && value.kind === DYNAMIC;

/**
 * The name by which the loader knows the form of a dynamic definition.
 * @param {Fields} definition
 */
export const dynamicFormOf = ({ evaluate }) =>
  typeof evaluate === "function" ? "defineDynamic(function)" : "defineDynamic({ events })";

/**
 * The `names` that are defined in `fields`, each with `prefix` prepended.
 * @param {unknown} fields
 * @param {string[]} names
 */
export const formsAmong = (fields, names, prefix = "") =>
  names.filter((name) => Object(fields)[name] !== undefined).map((name) => prefix + name);

const INSTRUCTION_FIELDS = ["content", "role"];

/**
 * Whether `value` has `markdown` in place of `content`, and may.
 * @param {unknown} value
 * @param {boolean} [fromHandler] A handler may under any rules.
 * @returns {value is Fields}
 */
export const usesMarkdown = (value, fromHandler) =>
  isFields(value) && "markdown" in value && !("content" in value) && (fromHandler || follows("markdownField"));

/**
 * @param {any} value
 * @param {boolean} fromHandler
 * @returns {[role: string, content: string]}
 */
export function instructionOf(value, fromHandler) {
  // As in eve, `markdown` takes no `role`.
  if (value?.content === undefined && usesMarkdown(value, fromHandler) && Object.keys(value).length === 1) {
    return ["system", textOf(value, "markdown")];
  }
  const form = 'defineInstructions({ content: "…" })';
  const fields = fieldsOf(value, "an instruction", form, INSTRUCTION_FIELDS);
  const { role = "system" } = fields;
  if (role !== "system" && role !== "user") {
    const shown = typeof role === "string" ? JSON.stringify(role) : kindOf(role);
    throw new Mistake(`gives \`role\` as ${shown}`, 'use "system" or "user"');
  }
  return [role, textOf(fields, "content")];
}
