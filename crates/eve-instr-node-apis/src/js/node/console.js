const system = require("../native/system");
const { complete } = require("../errors");

let indent = "";
/** @type {Map<string, number>} */
const counts = new Map();
/** @type {Map<string, number>} */
const started = new Map();
const { now } = require("../native/monotonic");

/** @param {unknown[]} values */
function log(...values) {
  const [first] = values;
  const plain = values.length === 1 && typeof first === "string";
  const text = plain ? first : require("./inspect").format(...values);
  system.print(`${indent}${text.replaceAll("\n", `\n${indent}`)}\n`);
}

/** @param {unknown[]} values */
function group(...values) {
  if (values.length > 0) log(...values);
  indent += "  ";
}

/** @type {(label?: string, ...values: unknown[]) => void} */
function timeLog(label = "default", ...values) {
  const start = started.get(label);
  if (start === undefined) log(`Warning: No such label '${label}'`);
  else log("%s: %sms", label, (now() - start).toFixed(3), ...values);
}

const console = {
  log,
  info: log,
  debug: log,
  warn: log,
  error: log,
  table: (/** @type {unknown} */ rows) => log(rows),
  /** @type {(value: unknown, options?: object) => void} */
  dir: (value, options) => log(require("./inspect").inspect(value, options)),
  /** @param {unknown[]} values */
  trace: (...values) =>
    log(`Trace: ${require("./inspect").format(...values)}\n${new Error().stack}`),
  /** @type {(holds: unknown, ...values: unknown[]) => void} */
  assert: (holds, ...values) => (holds ? undefined : log("Assertion failed", ...values)),
  group,
  groupCollapsed: group,
  groupEnd: () => void (indent = indent.slice(2)),
  count(label = "default") {
    counts.set(label, (counts.get(label) ?? 0) + 1);
    log(`${label}: ${counts.get(label)}`);
  },
  countReset: (label = "default") => void counts.delete(label),
  time: (label = "default") => void started.set(label, now()),
  timeLog,
  timeEnd(label = "default") {
    timeLog(label);
    started.delete(label);
  },
};

module.exports = { console: complete("console", console) };
