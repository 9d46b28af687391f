// Each function of `node:fs` as a generator that yields native calls. `fs.js` runs those calls
// synchronously or in the background.
const files = require("../native/files");
const system = require("../native/system");
const { coded, completeClasses, refuseOptions, unsupported, wrongType } = require("../errors");
const { toBytes, toText } = require("./bytes");
const paths = require("./path");

/**
 * @typedef {[path: string, operation: import("../native/files").Operation, data?: Uint8Array]} Call
 * @typedef {string | null | undefined | Record<string, any>} Options
 */
/**
 * @template T
 * @typedef {Generator<Call, T, any>} Steps
 */

class Entry {
  #kind;
  /** @param {import("../native/files").Kind} kind */
  constructor(kind) {
    this.#kind = kind;
  }
  isFile() {
    return this.#kind === "file";
  }
  isDirectory() {
    return this.#kind === "directory";
  }
  isSymbolicLink() {
    return this.#kind === "link";
  }
}

class Dirent extends Entry {
  /**
   * @param {import("../native/files").Kind} kind
   * @param {string} name
   * @param {string} parentPath
   */
  constructor(kind, name, parentPath) {
    super(kind);
    this.name = name;
    this.parentPath = parentPath;
  }
}

/** The size and times are getters, so a build depends on them only if code reads them. */
class Stats extends Entry {
  /**
   * @param {string} path
   * @param {import("../native/files").Metadata} metadata
   */
  constructor(path, metadata) {
    super(metadata.kind);
    /** @type {(name: string, get: () => unknown) => unknown} */
    const define = (name, get) => Object.defineProperty(this, name, { get, enumerable: true });
    define("size", () => (files.sizeRead(path), metadata.size));
    for (const name of /** @type {const} */ (["atime", "mtime", "birthtime"])) {
      const read = () => (files.sizeRead(path), system.clockRead(), metadata[name]);
      define(`${name}Ms`, read);
      define(name, () => new Date(Math.round(read())));
    }
  }
}

completeClasses(Dirent, Stats);

/** @param {unknown} path */
function toPath(path) {
  if (typeof path === "string") return path;
  if (typeof path === "number") throw unsupported("A file descriptor");
  if (path instanceof Uint8Array) return toText(path);
  if (path instanceof require("../web/url").URL) return require("./file-url").fileURLToPath(path);
  throw wrongType("path", "a string, a Buffer or a URL", path);
}

/**
 * @param {string} owner
 * @param {Options} options
 * @param {string[]} refused
 * @returns {Record<string, any>}
 */
function settings(owner, options, ...refused) {
  const given = typeof options === "string" ? { encoding: options } : (options ?? {});
  refuseOptions(`fs.${owner}`, given, refused);
  if (given.signal?.aborted) throw require("../web/abort").abortError(given.signal.reason);
  return given;
}

/** @type {(owner: string, options: Options) => Record<string, any>} */
function textSettings(owner, options) {
  const given = settings(owner, options);
  const { encoding } = given;
  if (encoding && !/^utf-?8$/i.test(encoding)) throw unsupported(`fs.${owner} in ${encoding}`);
  return given;
}

const toMode = (/** @type {string | number} */ mode) =>
  typeof mode === "string" ? parseInt(mode, 8) : mode;

/**
 * The result of `call`, or `undefined` if it fails with one of `codes`.
 * @type {(call: Call, ...codes: string[]) => Steps<any>}
 */
function* attempt(call, ...codes) {
  try {
    return (yield call) ?? true;
  } catch (error) {
    if (codes.includes(Object(error).code)) return undefined;
    throw error;
  }
}

/** @type {(path: unknown, options?: Options) => Steps<string | Uint8Array>} */
function* readFile(path, options) {
  const { encoding, flag = "r" } = settings("readFile", options);
  if (flag !== "r") throw unsupported(`fs.readFile with the flag "${flag}"`);
  const bytes = yield [toPath(path), { call: "read" }];
  return encoding ? toText(bytes, encoding) : require("./buffer").Buffer.from(bytes.buffer);
}

/** @type {(path: unknown, data: unknown, options?: Options) => Steps<void>} */
function* writeFile(path, data, options) {
  const { encoding, flag = "w", mode = 0o666 } = settings("writeFile", options, "flush");
  if (!/^[wa]x?\+?$/.test(flag)) throw unsupported(`fs.writeFile with the flag "${flag}"`);
  const how = { append: flag.startsWith("a"), exclusive: flag.includes("x"), mode: toMode(mode) };
  yield [toPath(path), { call: "write", ...how }, toBytes(data, encoding)];
}

/** @type {typeof writeFile} */
const appendFile = (path, data, options) =>
  writeFile(path, data, { flag: "a", ...settings("appendFile", options) });

/** @type {(call: "stat" | "lstat") => (path: unknown, options?: Options) => Steps<Stats | undefined>} */
const describe = (call) =>
  function* (path, options) {
    const { throwIfNoEntry = true } = settings(call, options, "bigint");
    const file = toPath(path);
    const metadata = yield* attempt(
      [file, { call }],
      ...(throwIfNoEntry ? [] : ["ENOENT", "ENOTDIR"]),
    );
    return metadata && new Stats(file, metadata);
  };

/** @type {(path: unknown, mode?: number) => Steps<void>} */
function* access(path, mode = 0) {
  yield [toPath(path), { call: "access", mode }];
}

/** @type {(path: unknown, options?: Options) => Steps<(string | Dirent)[]>} */
function* readdir(path, options) {
  const { recursive, withFileTypes } = textSettings("readdir", options);
  const found = [];
  const folders = [[toPath(path), ""]];
  for (const [folder, prefix] of folders) {
    for (const [name, kind] of yield [folder, { call: "scandir" }]) {
      found.push(withFileTypes ? new Dirent(kind, name, folder) : prefix + name);
      if (!recursive) continue;
      const child = paths.join(folder, name);
      // Node follows links only when it lists plain names.
      const follows = kind === "link" && !withFileTypes;
      const target = follows
        ? (yield* attempt([child, { call: "stat" }], "ENOENT", "EIO"))?.kind
        : kind;
      if (target === "directory") folders.push([child, `${prefix}${name}/`]);
    }
  }
  return found;
}

/** @type {(path: unknown, options?: Options | number) => Steps<string | undefined>} */
function* mkdir(path, options) {
  const given = typeof options === "object" ? options : { mode: options };
  const { recursive, mode = 0o777 } = settings("mkdir", given);
  const folder = toPath(path);
  /** @type {Call} */
  const make = [folder, { call: "mkdir", mode: toMode(mode) }];
  if (!recursive) return void (yield make);
  const parent = paths.dirname(folder);
  const parentExists = yield* attempt([parent, { call: "stat" }], "ENOENT");
  const first = parentExists || parent === folder ? undefined : yield* mkdir(parent, options);
  if (yield* attempt(make, "EEXIST")) return first ?? paths.resolve(folder);
  // The path exists already, which is an error only if it is not a folder.
  if ((yield [folder, { call: "stat" }]).kind !== "directory") yield make;
  return first;
}

/** @type {(prefix: string, options?: Options) => Steps<string>} */
function* mkdtemp(prefix, options) {
  textSettings("mkdtemp", options);
  const folder = prefix + require("../native/digests").random(3).toHex();
  return (yield* attempt([folder, { call: "mkdir", mode: 0o700 }], "EEXIST"))
    ? folder
    : yield* mkdtemp(prefix);
}

/** @type {(path: unknown, options?: Options) => Steps<void>} */
function* rm(path, options) {
  const { force, recursive } = settings("rm", options);
  const target = toPath(path);
  const metadata = yield* attempt([target, { call: "lstat" }], ...(force ? ["ENOENT"] : []));
  if (!metadata) return;
  if (metadata.kind !== "directory") return yield [target, { call: "unlink" }];
  if (!recursive) throw coded(Error, "ERR_FS_EISDIR", `Path is a directory: ${target}`);
  for (const [name] of yield [target, { call: "scandir" }]) yield* rm(`${target}/${name}`, options);
  yield [target, { call: "rmdir" }];
}

/** @type {(call: "realpath" | "readlink" | "unlink" | "rmdir") => (path: unknown, options?: Options) => Steps<unknown>} */
const direct = (call) =>
  function* (path, options) {
    refuseOptions(`fs.${call}`, textSettings(call, options), ["recursive"]);
    return yield [toPath(path), { call }];
  };

/** @type {(from: unknown, to: unknown) => Steps<void>} */
function* rename(from, to) {
  yield [toPath(from), { call: "rename", to: toPath(to) }];
}

/** @type {Record<string, (...values: any[]) => Steps<unknown>>} */
const operations = {
  access,
  appendFile,
  lstat: describe("lstat"),
  mkdir,
  mkdtemp,
  readFile,
  readdir,
  readlink: direct("readlink"),
  realpath: direct("realpath"),
  rename,
  rm,
  rmdir: direct("rmdir"),
  stat: describe("stat"),
  unlink: direct("unlink"),
  writeFile,
};

module.exports = { Dirent, Stats, operations };
