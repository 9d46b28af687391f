// POSIX paths.
const system = require("../native/system");
const { checkType } = require("../errors");

/** @param {string} path */
function checked(path) {
  checkType("path", "string", path);
  return path;
}

const isAbsolute = (/** @type {string} */ path) => checked(path).startsWith("/");

/**
 * The names in `path`, with `.` and `..` resolved.
 * @param {string} path
 */
function segments(path) {
  /** @type {string[]} */
  const kept = [];
  for (const name of path.split("/")) {
    if (name === "" || name === ".") continue;
    if (name !== "..") kept.push(name);
    else if (kept.length > 0 && kept.at(-1) !== "..") kept.pop();
    else if (!isAbsolute(path)) kept.push(name);
  }
  return kept;
}

/** @param {string} path */
function normalize(path) {
  const body = segments(checked(path)).join("/");
  const end = path.endsWith("/") ? "/" : "";
  if (isAbsolute(path)) return body ? `/${body}${end}` : "/";
  return `${body || "."}${end}`;
}

const join = (/** @type {string[]} */ ...paths) => normalize(paths.filter(checked).join("/"));

/** @param {string[]} paths */
function resolve(...paths) {
  const all = [system.projectRoot, ...paths];
  return `/${segments(all.slice(all.findLastIndex(isAbsolute)).join("/")).join("/")}`;
}

/** @type {(from: string, to: string) => string} */
function relative(from, to) {
  const [start, end] = [segments(resolve(from)), segments(resolve(to))];
  let shared = 0;
  while (shared < start.length && start[shared] === end[shared]) shared++;
  return [...start.slice(shared).fill(".."), ...end.slice(shared)].join("/");
}

/**
 * Splits a path into its directory, with the trailing slash, and its last name.
 * @param {string} path
 */
function splitLast(path) {
  let end = checked(path).length;
  while (path[end - 1] === "/") end--;
  const start = end === 0 ? 0 : path.lastIndexOf("/", end - 1) + 1;
  return [path.slice(0, start), path.slice(start, end)];
}

/** @param {string} path */
function dirname(path) {
  const [before] = splitLast(path);
  if (before === "//") return before;
  return before.slice(0, -1) || (isAbsolute(path) ? "/" : ".");
}

/** @param {string} path */
function basename(path, suffix = "") {
  const [, name] = splitLast(path);
  if (checked(suffix) === path) return "";
  return name !== suffix && name.endsWith(suffix)
    ? name.slice(0, name.length - suffix.length)
    : name;
}

/** @param {string} path */
function extname(path) {
  const name = basename(path);
  const dot = name.lastIndexOf(".");
  return dot <= 0 || name === ".." ? "" : name.slice(dot);
}

/** @param {string} path */
function parse(path) {
  const [before, base] = splitLast(path);
  const root = isAbsolute(path) ? "/" : "";
  const ext = extname(base);
  return {
    root,
    dir: before.slice(0, -1) || root,
    base,
    ext,
    name: base.slice(0, base.length - ext.length),
  };
}

/** @param {Partial<ReturnType<typeof parse>>} parts */
function format({ root, dir, base, name, ext }) {
  const folder = dir || root;
  const file = base || `${name || ""}${ext && !ext.startsWith(".") ? "." : ""}${ext || ""}`;
  if (!folder) return file;
  return folder === root ? folder + file : `${folder}/${file}`;
}

const path = {
  basename,
  delimiter: ":",
  dirname,
  extname,
  format,
  isAbsolute,
  join,
  normalize,
  parse,
  relative,
  resolve,
  sep: "/",
  toNamespacedPath: (/** @type {string} */ unchanged) => unchanged,
};

module.exports = Object.assign(path, { posix: path });
