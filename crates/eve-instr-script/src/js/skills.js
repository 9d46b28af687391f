// Skills that are modules.

import { evaluate, handlerArguments } from "./context.js";
import { EVENTS, Mistake, fieldsOf, kindOf, notAsBuilt, textOf, usesMarkdown } from "./definitions.js";
import { ask } from "./host.js";
import { keep, memo } from "./memo.js";

const FORM = 'defineSkill({ description: "…", content: "…" })';
const FIELDS = ["description", "content", "files", "license", "metadata", "deferred"];

/** @param {string[]} paths */
function checkPaths(paths) {
  const misplaced = paths.length > 0 ? ask({ kind: "MisplacedFile", paths }) : null;
  if (misplaced === null) return;
  const fix = "use a path inside the skill, such as `references/notes.md`";
  throw new Mistake(`gives a skill a file at ${JSON.stringify(misplaced)}`, fix);
}

/**
 * Validates a skill's supporting file. Returns `[path, text]`, with null as the text if it is not UTF-8.
 * What code gives is kept as it is, unlike a saved file, whose encoding and line ends are an editor's.
 * @param {[string, unknown]} file
 */
function fileOf([path, content]) {
  if (typeof content === "string") return [path, content];
  if (!(content instanceof Uint8Array)) {
    const fix = "make it a string or a Uint8Array";
    throw new Mistake(`gives the file \`${path}\` as ${kindOf(content)}`, fix);
  }
  try {
    return [path, new TextDecoder("utf-8", { fatal: true }).decode(content)];
  } catch {
    return [path, null];
  }
}

/**
 * @param {string} name
 * @param {unknown} value
 * @param {boolean} [fromHandler]
 */
export function skillOf(name, value, fromHandler) {
  if (usesMarkdown(value, fromHandler)) {
    const { markdown, ...rest } = value;
    value = { ...rest, content: markdown };
  }
  const fields = fieldsOf(value, "a skill", FORM, FIELDS);
  const files = fieldsOf(fields.files ?? {}, "a skill's files", '{ "notes.md": "…" }');
  checkPaths(Object.keys(files));
  return {
    name,
    description: textOf(fields, "description"),
    content: textOf(fields, "content"),
    deferred: fields.deferred === true,
    files: Object.fromEntries(Object.entries(files).map(fileOf)),
  };
}

/**
 * @param {string} name What a single skill is called.
 * @param {unknown} result
 * @param {boolean} fromHandler
 */
function skillsOf(name, result, fromHandler) {
  if (result === null || result === undefined) return [];
  const fields = fieldsOf(result, "a skill, a map of skills or null", FORM);
  if (Object.values(fields).some((value) => typeof value === "string")) {
    return [skillOf(name, fields, fromHandler)];
  }
  return Object.entries(fields).map(([key, value]) => skillOf(key, value, fromHandler));
}

/**
 * Runs a handler once per session or turn. Skills are resolved before each model call, so it is memoized.
 * @param {string} type
 * @param {Function} handle
 * @param {Job} job
 * @param {string} name What a single skill is called.
 */
async function handleOnce(type, handle, job, name) {
  let hasRun = false;
  const occasion = ["handler", type, type === EVENTS.turn ? job.fact("turnId") : null];
  const saved = await memo(job, occasion, async () => {
    hasRun = true;
    /** @type {unknown[]} */
    const keys = [];
    const [event, context] = handlerArguments(type, job);
    context.memo = async (/** @type {unknown} */ key, /** @type {Function} */ compute) => {
      const scoped = { [type]: key ?? null };
      const result = await memo(job, scoped, compute);
      keys.push(scoped);
      return result;
    };
    const skills = skillsOf(name, await handle(event, context), true);
    // The runtime checks names only after this result is saved. A body over its limit is too large for a memo.
    const error = ask({ kind: "SkillNameError", names: skills.map((skill) => skill.name) });
    if (error !== null) throw new Mistake(error);
    return { skills, keys };
  }, { allowsNesting: true });
  // If the handler was skipped, claim its memos anyway, so that their results are kept for the next turn.
  if (!hasRun) for (const key of saved.keys) keep(job, key);
  return saved.skills;
}

/** @type {Operations} */
export const operations = {
  async ResolveSkills(definition, job, { name }) {
    const { evaluate: run, events } =
      /** @type {{ evaluate?: Function, events: Record<string, Function | undefined> }} */ (definition);
    if (run) return skillsOf(name, await evaluate(definition, job, "function"), false);
    if (events === undefined) throw notAsBuilt();

    // The result of `turn.started` replaces that of `session.started`.
    let skills;
    for (const type of [EVENTS.session, EVENTS.turn]) {
      if (events[type] !== undefined) skills = await handleOnce(type, events[type].bind(events), job, name);
    }
    return skills ?? [];
  },
};
