const system = require("../native/system");
const { complete, missing, unsupported } = require("../errors");

/**
 * The variables that this runtime has assigned or deleted. Other runtimes do not see the changes.
 * @type {Map<string, string | undefined>}
 */
const changed = new Map();

/** @param {string | symbol} name */
function read(name) {
  if (typeof name === "symbol") return undefined;
  return changed.has(name) ? changed.get(name) : system.variable(name);
}

/**
 * @param {string | symbol} name
 * @param {string | undefined} value
 */
function write(name, value) {
  // The time zone is fixed when the engine starts.
  if (name === "TZ" && value !== read(name)) throw unsupported("Changing process.env.TZ");
  changed.set(String(name), value);
  return true;
}

/** @type {Record<string, string | undefined>} */
const env = new Proxy(
  {},
  {
    get: (target, name) => read(name) ?? Reflect.get(target, name),
    has: (target, name) => read(name) !== undefined || name in target,
    set: (_, name, value) => write(name, `${value}`),
    defineProperty: (_, name, { value }) => write(name, `${value}`),
    deleteProperty: (_, name) => write(name, undefined),
    ownKeys: () =>
      [...new Set([...system.variableNames(), ...changed.keys()])].filter(
        (name) => !changed.has(name) || changed.get(name) !== undefined,
      ),
    getOwnPropertyDescriptor(_, name) {
      const value = read(name);
      if (value === undefined) return undefined;
      return { value, writable: true, enumerable: true, configurable: true };
    },
  },
);

const nanoseconds = () => BigInt(Math.round(require("../web/performance").performance.now() * 1e6));

/** @param {[number, number]} [since] */
function hrtime([seconds, rest] = [0, 0]) {
  const elapsed = nanoseconds() - BigInt(seconds) * 1_000_000_000n - BigInt(rest);
  return [Number(elapsed / 1_000_000_000n), Number(elapsed % 1_000_000_000n)];
}

/** Stdout carries the program's results, so `process.stdout` and `process.stderr` both go to stderr. */
const output = {
  isTTY: false,
  /**
   * @param {string | Uint8Array} chunk
   * @param {unknown[]} rest
   */
  write(chunk, ...rest) {
    system.print(typeof chunk === "string" ? chunk : require("../native/codecs").decodeUtf8(chunk));
    const done = rest.at(-1);
    if (typeof done === "function") queueMicrotask(() => done());
    return true;
  },
};

const process = {
  env,
  cwd: () => system.projectRoot,
  platform: { macos: "darwin", windows: "win32" }[system.os] ?? system.os,
  arch:
    { x86_64: "x64", aarch64: "arm64", x86: "ia32" }[system.architecture] ?? system.architecture,
  pid: system.pid,
  argv: ["eve-instr"],
  argv0: "eve-instr",
  execPath: system.executable(),
  execArgv: [],
  exitCode: undefined,
  // Packages test these fields for truth, and a stub would be truthy.
  domain: null,
  mainModule: undefined,
  sourceMapsEnabled: false,
  stdin: Object.assign(missing("process.stdin"), { isTTY: false }),
  title: "eve-instr",
  version: "v24.0.0",
  versions: { node: "24.0.0" },
  release: { name: "node" },
  stdout: output,
  stderr: output,
  hrtime: Object.assign(hrtime, { bigint: nanoseconds }),
  uptime: () => Number(nanoseconds()) / 1e9,
  /** @type {(callback: Callback, ...values: unknown[]) => void} */
  nextTick: (callback, ...values) => queueMicrotask(() => callback(...values)),
  emitWarning: (/** @type {unknown} */ warning) => system.print(`Warning: ${warning}\n`),
  /** @type {(name: string) => object | undefined} */
  getBuiltinModule: (name) =>
    system.moduleName(name) ? require("../builtin").builtin(name) : undefined,
  [Symbol.toStringTag]: "process",
};

/** Listeners get only the events that code emits itself: a session has no signals and no exit. */
const EMITTER = `on once off addListener removeListener removeAllListeners prependListener emit
  prependOnceListener listeners rawListeners listenerCount eventNames getMaxListeners setMaxListeners`;
/** @type {any} */
let emitter;
for (const name of EMITTER.split(/\s+/)) {
  Reflect.set(process, name, (/** @type {unknown[]} */ ...values) => {
    emitter ??= Reflect.construct(require("./events").EventEmitter, []);
    const result = emitter[name](...values);
    return result === emitter ? process : result;
  });
}

module.exports = { process: complete("process", process) };
