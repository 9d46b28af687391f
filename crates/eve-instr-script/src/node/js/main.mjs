// Node's entry point. Provides `native` for the modules of ../../js/, and runs Rust's commands.

import Module from "node:module";
import { Socket } from "node:net";
import { dirname } from "node:path";
import { types } from "node:util";
import vm from "node:vm";
import { MessageChannel, Worker } from "node:worker_threads";

import { ask, askInJson, end, fatal, lock, tell } from "./channel.mjs";
import * as hooks from "./hooks.mjs";
import { before, beforeNetwork, beforeProgram } from "./outside.mjs";
import { watch } from "./watch.mjs";

/**
 * @typedef {{ kind: "Run", id: number, module: string, request: string, facts: Record<string, string> | null }
 *   | { kind: "Settle", number: number, json: string, error: string | null }} Command
 */

const COMMANDS = 3;
const COMMONJS = ["exports", "require", "module", "__filename", "__dirname"];
const require = Module.createRequire(import.meta.url);
/** @type {{ variables: object, busyTime: number, isObserved: boolean, isPinned: boolean }} */
const config = ask({ InstanceConfig: {} });

/** @type {Map<number, { resolve(json: string): void, reject(error: Error): void }>} */
const waits = new Map();
let lastWait = 0;

/** @type {Native["open"]} */
function open(id) {
  const { format, code, filename } = ask({ Open: id });
  const place = { filename, dirname: dirname(filename) };
  if (format === "text") return { format, value: code, ...place };
  if (format === "json") return { format, value: JSON.parse(code), ...place };
  if (format === "common_js") {
    const importModuleDynamically = vm.constants?.USE_MAIN_CONTEXT_DEFAULT_LOADER;
    const value = vm.compileFunction(code, COMMONJS, { filename, importModuleDynamically });
    return { format, value, ...place };
  }
  if (format === "esm" && !Module.registerHooks) {
    throw new Error(`${id} is an ES module; \`import\` it, or use Node 22.15 or later`);
  }
  const exports = require(filename);
  if (types.isModuleNamespaceObject(exports)) return { format: "provided", value: exports, ...place };
  /** @type {(exports: unknown, require: unknown, module: { exports: unknown }) => void} */
  const value = (_, __, module) => void (module.exports = exports);
  return { format: "common_js", value, ...place };
}

/** modules.js adds the other members. */
const native = /** @type {Native} */ ({
  loadsAddons: true,
  succeed: (job, json) => tell(`{"Succeed":[${job},${json}]}`),
  fail: (job, json) => tell(`{"Fail":[${job},${json}]}`),
  ask: (json) => askInJson(`{"Ask":${json}}`),
  wait: (json) =>
    new Promise((resolve, reject) => {
      waits.set(++lastWait, { resolve, reject });
      tell(`{"AsyncCall":[${lastWait},${json}]}`);
    }),
  resolve: (importer, specifier, as_import) =>
    JSON.stringify(ask({ Target: { importer, specifier, as_import } })),
  open,
  moduleAt: (location) => ask({ ModuleAt: location }),
  nodeModule: (name) => require(name),
});

function supplyModules() {
  Object.defineProperty(globalThis, Symbol.for("eve-instr.native"), { value: native });
  if (Module.registerHooks) {
    hooks.useNames((target) => native.namesOf(target));
    Module.registerHooks({ resolve: hooks.resolve, load: hooks.load });
    return;
  }
  const { port1, port2: port } = new MessageChannel();
  port1.on("message", (target) => port1.postMessage(native.namesOf(target)));
  Module.register("./hooks.mjs", import.meta.url, { data: { lock, port }, transferList: [port] });
}

function reportEndings() {
  process.on("exit", () => fatal("called `process.exit`, which ended Node", String(new Error().stack)));
  process.on("uncaughtException", (error) => {
    // The agent's own listener may have handled the error.
    if (process.listenerCount("uncaughtException") > 1) return;
    const detail = `nothing caught ${error}`;
    fatal("threw an error that nothing caught, which ended Node", String(error?.stack), detail);
  });
  // As on the built-in engine, an unhandled rejection must not fail other sessions' turns.
  process.on("unhandledRejection", (reason) => console.error("Unhandled rejection:", reason));

  const { busyTime } = config;
  const tick = Math.min(200, Math.max(10, busyTime / 4));
  const stalled = new Int32Array(new SharedArrayBuffer(4));
  setInterval(() => Atomics.store(stalled, 0, 0), tick);
  const workerData = { lock, stalled, tick, busyTime };
  new Worker(new URL("watchdog.mjs", import.meta.url), { workerData, env: {} }).unref();
}

/** @param {string} what */
const refuser = (what) => () => {
  throw new Error(`${what} cannot be pinned, so it is refused unless the test is live`);
};

/** @param {any} Temporal Node has it from version 26. */
function pinTemporal(Temporal) {
  if (Temporal === undefined) return;
  const instant = () => Temporal.Instant.fromEpochMilliseconds(Date.now());
  const zonedDateTimeISO = (zone = "UTC") => instant().toZonedDateTimeISO(zone);
  Object.assign(Temporal.Now, { instant, zonedDateTimeISO });
  for (const kind of ["DateTime", "Date", "Time"]) {
    Temporal.Now[`plain${kind}ISO`] = (zone = "UTC") => zonedDateTimeISO(zone)[`toPlain${kind}`]();
  }
}

/** Without a date, `format` and `formatToParts` read V8's own clock, which cannot be watched or pinned. */
function formatWithDateNow() {
  const { prototype } = Intl.DateTimeFormat;
  const formatOf = Object.getOwnPropertyDescriptor(prototype, "format")?.get;
  Object.defineProperty(prototype, "format", {
    get() {
      return (date = Date.now()) => formatOf?.call(this)(date);
    },
  });
  before(prototype, /^formatToParts$/, (values) => (values[0] ??= Date.now()));
}

async function pin() {
  const { isLive } = await import(String("eve-instr:pins.js"));
  pinTemporal(Reflect.get(globalThis, "Temporal"));
  if (isLive) return;
  beforeNetwork(refuser("a socket"));
  beforeProgram(refuser("another program"));
}

// An error deep in a package should still show the author's line.
Error.stackTraceLimit = 50;
// A shell adds variables of its own, and drops those whose names it would not allow.
for (const name of ["PWD", "OLDPWD", "SHLVL", "_"]) delete process.env[name];
Object.assign(process.env, config.variables);
const commands = new Socket({ fd: COMMANDS, writable: false }).setEncoding("utf8");
commands.on("close", end).on("error", end);
supplyModules();
reportEndings();
/** @type {{ run(id: number, module: string, request: string, fact?: (name: string) => unknown): void }} */
const driver = await import(String("eve-instr:driver.js"));
if (config.isObserved || config.isPinned) formatWithDateNow();
if (config.isObserved) await watch();
if (config.isPinned) await pin();
Module.syncBuiltinESMExports();

/** @param {Command} command */
function run(command) {
  if (command.kind === "Run") {
    const { id, module, request, facts } = command;
    /** @param {string} name */
    const fact = (name) => (facts?.[name] ? JSON.parse(facts[name]) : ask({ SessionFact: { job: id, name } }));
    driver.run(id, module, request, facts ? fact : undefined);
    return;
  }
  const waiting = waits.get(command.number);
  waits.delete(command.number);
  if (command.error === null) waiting?.resolve(command.json);
  else waiting?.reject(new Error(command.error));
}

let unfinished = "";
commands.on("data", (/** @type {string} */ text) => {
  const lines = text.split("\n");
  lines[0] = unfinished + lines[0];
  unfinished = lines.pop() ?? "";
  for (const line of lines) run(JSON.parse(line));
});
