// Everything that can be imported and is not an ES module: CommonJS, JSON, text, eve's own
// modules, and stand-ins.

import { currentJob } from "./current.js";
import { provided } from "./eve.js";
import { ask, refusal, reportLoading, wait } from "./host.js";
import { inert } from "./inert.js";

const { native } = import.meta;

/** @typedef {{ format: string, exports: unknown }} Loaded */

/** @type {Map<string, Loaded>} */
const loaded = new Map();

/**
 * Makes a stub for a missing Node API. Only the built-in engine has it.
 * @type {((name: string) => unknown) | undefined}
 */
const missingFromNode = Reflect.get(globalThis, Symbol.for("eve-instr.missing"));

/**
 * A stub that throws when it is used, even while a module loads.
 * @param {string} what
 */
function absent(what) {
  const refuse = () => {
    throw refusal(what);
  };
  /** @type {(target: Function, name: string | symbol) => unknown} */
  const get = (_, name) => (name === "then" || name === "__esModule" ? undefined : refuse());
  // The proxy's target must be a function for `new` to reach the trap.
  return new Proxy(function () {}, { apply: refuse, construct: refuse, get });
}

/**
 * The stub for the export `key` that the module `name` lacks.
 * @param {string} name
 * @param {string} key
 */
function stubFor(name, key) {
  if (missingFromNode && (name === "undici" || name.startsWith("node:"))) return missingFromNode(`${name}.${key}`);
  const stub = name === "eve" || name.startsWith("eve/") ? inert : absent;
  return stub(`\`${key}\` of ${name}`);
}

/**
 * @param {string} name
 * @param {Fields} exports
 */
function withTheRestAbsent(name, exports) {
  return new Proxy(exports, {
    get: (_, key) =>
      typeof key === "symbol" || key in exports || key === "then" || key === "__esModule"
        ? Reflect.get(exports, key)
        : stubFor(name, key),
  });
}

/** @param {string} module */
function standIn(module) {
  /** @type {Fields} */
  const exports = {};
  for (const name of ask({ kind: "StandInNames", module })) {
    const path = String(name).split(".");
    const last = String(path.pop());
    const owner = path.reduce((at, key) => /** @type {Fields} */ (at[key] ??= {}), exports);
    owner[last] = async (/** @type {unknown[]} */ ...values) => {
      // Create the error before awaiting, while the stack still shows the author's call.
      const failure = new Error();
      try {
        const job = currentJob()?.id;
        const answer = wait({ kind: "StandIn", job, module, name, values: JSON.stringify(values) });
        return JSON.parse(await answer);
      } catch (cause) {
        failure.message = `\`${name}\` of ${module}: ${/** @type {Error} */ (cause).message}`;
        throw failure;
      }
    };
  }
  return withTheRestAbsent(`the stand-in for ${module}`, exports);
}

/** @param {string} id */
function open(id) {
  const known = loaded.get(id);
  if (known !== undefined) return known;
  const { format, value, filename, dirname } = native.open(id);
  const isScript = format === "common_js";
  const require = requireFrom(id);
  const module = { format, exports: isScript ? {} : value, id: filename, filename, require };
  loaded.set(id, module);
  if (!isScript) return module;
  reportLoading(id, false);
  try {
    const script = /** @type {Function} */ (value);
    script.call(module.exports, module.exports, require, module, filename, dirname);
  } catch (error) {
    loaded.delete(id);
    throw error;
  } finally {
    reportLoading(id, true);
  }
  return module;
}

/** @param {string | URL} location */
const createRequire = (location) => requireFrom(native.moduleAt(String(location)));

/** @param {string} name */
function exportsOfProvided(name) {
  if (name === "node:module") return { createRequire };
  if (name === "undici") return { fetch, FormData, Headers, Request, Response };
  return provided[name] ?? {};
}

/**
 * @param {Target} target
 * @returns {Loaded}
 */
function load({ module, node, provided: name, stand_in, broken }) {
  if (module !== undefined) return open(module);
  if (node !== undefined) return { format: "node", exports: native.nodeModule(node) };
  if (stand_in !== undefined) return { format: "provided", exports: standIn(stand_in) };
  if (name === undefined) throw Object.assign(new Error(broken), { code: "MODULE_NOT_FOUND" });
  return { format: "provided", exports: withTheRestAbsent(name, exportsOfProvided(name)) };
}

/**
 * Synchronously loads `specifier` for `importer`, by the rules of `import` or of `require`.
 * @param {string} importer
 * @param {string} specifier
 * @param {boolean} asImport
 */
export function loadFrom(importer, specifier, asImport) {
  /** @type {Target} */
  const target = JSON.parse(native.resolve(importer, specifier, asImport));
  // Packages often catch an addon's load error, so report it to Rust here. An addon whose path is computed is
  // not in the manifest, so it is recognised by its specifier.
  const file = target.module ?? (specifier.startsWith("/") ? specifier : "");
  if (file.endsWith(".node") && !native.loadsAddons) {
    const refused = refusal(`the native addon ${file.split("/").pop()}`, "; try `--engine node`");
    if (target.module !== undefined) throw refused;
  }
  return load(target).exports;
}

/** @param {string} importer */
function requireFrom(importer) {
  return (/** @type {string} */ specifier) => loadFrom(importer, specifier, false);
}

/**
 * Loads `target` for an ES module, and returns a function that looks up an export by name.
 * @param {Target} target
 * @param {boolean} honoursMark
 */
export function exportsOf(target, honoursMark) {
  const { format, exports } = load(target);
  const fields = /** @type {Fields} */ (Object(exports));
  const hasOwnDefault =
    format === "provided" || (format === "common_js" && honoursMark && fields.__esModule);
  // For a module such as eve/tools/bash, the default export is a tool, not the exports object.
  const isOwn = hasOwnDefault && ("default" in fields || target.provided?.startsWith("eve/tools/"));
  return (/** @type {string} */ name) =>
    name !== "default" || isOwn ? fields[name] : exports;
}

native.requireFrom = requireFrom;
native.namesOf = (target) => {
  try {
    const { format, exports } = load(JSON.parse(target));
    return ["default", ...(format === "text" ? [] : Object.keys(Object(exports)))];
  } catch {
    // The module fails again when it is evaluated, where its importer can catch the error.
    return ["default"];
  }
};
