// During a build, reports to Rust everything that modules read, so that the cache misses no edit.

import crypto from "node:crypto";
import fs from "node:fs";
import Module from "node:module";
import os from "node:os";
import { resolve } from "node:path";
import { fileURLToPath } from "node:url";

import { before, beforeNetwork, beforeProgram } from "./outside.mjs";

/** @type {(read: OutsideRead) => void} */
let observe;

/**
 * The files and settings that were reported. Node reads these as it loads modules, so once in a build is enough.
 * @type {Set<string>}
 */
const told = new Set();

/** @type {(kind: string, subject: string) => void} */
function tellOnce(kind, subject) {
  if (told.has(kind + subject)) return;
  told.add(kind + subject);
  observe({ [kind]: subject });
}

/** @param {OutsideRead} read */
const teller = (read) => () => observe(read);
const unseen = teller("Unseen");

/** @type {(...kinds: string[]) => (values: any[], name: string) => void} */
const pathTeller =
  (...kinds) =>
  ([path, options], name) => {
    if (typeof path !== "string" && !(path instanceof URL) && !Buffer.isBuffer(path)) return;
    if (/^open(Sync)?$/.test(name) && /^[wa]x?$/.test(String(options))) return;
    if (options?.recursive) unseen();
    for (const kind of kinds) {
      tellOnce(kind, path instanceof URL ? fileURLToPath(path) : resolve(String(path)));
    }
  };

function watchFiles() {
  for (const owner of [fs, fs.promises]) {
    before(owner, /^(readFile|open|openAsBlob|copyFile|l?stat)(Sync)?$/, pathTeller("Content", "Kind"));
    before(owner, /^(access|exists|realpath|readlink)(Sync)?$/, pathTeller("Kind"));
    before(owner, /^(access|l?stat)(Sync)?$/, pathTeller("Mode"));
    before(owner, /^(readdir|opendir)(Sync)?$/, pathTeller("Listing"));
    before(owner, /^(cp|glob)(Sync)?$/, unseen);
  }
  // These functions read files without going through `fs`.
  before(process, /^(dlopen|loadEnvFile)$/, unseen);
}

/**
 * Makes each time of a file a getter that calls `clock`, when Node assigns that time.
 * @param {() => void} clock
 */
function watchFileTimes(clock) {
  for (const name of ["atime", "mtime", "ctime", "birthtime"].flatMap((time) => [time, `${time}Ms`])) {
    // A later Node makes the dates on demand, from the numbers.
    if (name in fs.Stats.prototype) continue;
    Object.defineProperty(fs.Stats.prototype, name, {
      set(value) {
        Object.defineProperty(this, name, {
          get: () => (clock(), value),
          set(next) {
            value = next;
          },
          enumerable: true,
        });
      },
    });
  }
}

/** The variables that Node's own modules read through `process.env`. */
const NODE_SETTINGS = new RegExp(
  "^(NODE_(CHANNEL_.*|COMPILE_CACHE.*|DEBUG.*|DISABLE_.*|EXTRA_CA_CERTS|NO_WARNINGS|OPTIONS|PATH|PENDING_.*|" +
    "PRESERVE_SYMLINKS.*|REDIRECT_WARNINGS|TEST_.*|TLS_REJECT_UNAUTHORIZED|UNIQUE_ID|USE_.*|V8_COVERAGE)|" +
    "WATCH_REPORT_DEPENDENCIES|FORCE_COLOR|NO_COLOR)$",
);

function watchVariables() {
  // Node reads these variables natively.
  for (const name of ["LANG", "LC_ALL", "LC_MESSAGES", "NODE_OPTIONS", "NODE_PATH", "TZ"]) {
    tellOnce("NodeSetting", name);
  }
  /** @param {string | symbol} name */
  function read(name) {
    if (typeof name !== "string") return;
    if (NODE_SETTINGS.test(name)) tellOnce("NodeSetting", name);
    else observe({ Variable: name });
  }
  before(os, /^homedir$/, () => read("HOME"));
  before(os, /^tmpdir$/, () => ["TMPDIR", "TMP", "TEMP"].forEach(read));
  /**
   * `Object.keys` asks for the descriptor of each name that it lists, which is no read of the value.
   * @type {Set<string | symbol>}
   */
  let listed = new Set();
  process.env = new Proxy(process.env, {
    get: (variables, name) => (read(name), Reflect.get(variables, name)),
    has: (variables, name) => (read(name), name in variables),
    set: (variables, name, value) => Reflect.set(variables, name, value),
    ownKeys(variables) {
      observe("VariableNames");
      listed = new Set(Reflect.ownKeys(variables));
      return [...listed];
    },
    getOwnPropertyDescriptor(variables, name) {
      if (!listed.delete(name)) read(name);
      return Reflect.getOwnPropertyDescriptor(variables, name);
    },
  });
}

export async function watch() {
  ({ observe } = await import(String("eve-instr:host.js")));
  await import(String("eve-instr:watch.js"));
  watchFiles();
  watchVariables();
  beforeNetwork(teller("Network"));
  beforeProgram(unseen);
  // SQLite reads files natively. The linker in Rust reports an `import` of it.
  /** @type {(values: unknown[]) => void} */
  const ifSqlite = ([name]) => void (name === "node:sqlite" && unseen());
  before(Module.prototype, /^require$/, ifSqlite);
  before(process, /^getBuiltinModule$/, ifSqlite);

  // The built-in engine has no such list to share: each of its APIs reports its own reads.
  const [clock, random] = [teller("Clock"), teller("Random")];
  before(Reflect.get(globalThis, "Temporal")?.Now ?? {}, /^(instant|plain|zoned)/, clock);
  before(Object.getPrototypeOf(performance), /^now$/, clock);
  const { timeOrigin } = performance;
  Object.defineProperty(performance, "timeOrigin", { get: () => (clock(), timeOrigin), configurable: true });
  watchFileTimes(clock);
  before(process.hrtime, /^bigint$/, clock);
  before(process, /^(hrtime|uptime)$/, clock);
  before(crypto, /^random/, random);
  before(Object.getPrototypeOf(globalThis.crypto), /random/i, random);
}
