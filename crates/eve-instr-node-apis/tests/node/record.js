// Records what Node does: the answers in `answers/`, and the names in `src/member_names.txt`.
// Add an expression on a line of its own, then run this file with Node 24.
const fs = require("node:fs");
const http = require("node:http");
const { builtinModules } = require("node:module");
const os = require("node:os");
const path = require("node:path");
const answer = require("./answer");

const ANSWER = "  => ";
const CLASSES = `AbortController AbortSignal Blob Buffer Event EventTarget File FormData Headers
  ReadableStream Request Response TextDecoder TextEncoder URL URLSearchParams`.split(/\s+/);

/**
 * The public names of `value`, own and inherited, except those of the standard base prototypes.
 * @param {object | null} value
 * @returns {string[]}
 */
function members(value) {
  if (!value || [Object.prototype, Function.prototype, Uint8Array.prototype].includes(value))
    return [];
  const own = typeof value === "function" ? Object.keys(value) : Object.getOwnPropertyNames(value);
  return [...own, ...members(Object.getPrototypeOf(value))].filter(
    // Skip Buffer's undocumented `latin1Slice` and the like: packages detect them and have fallbacks.
    (name) => name !== "constructor" && !/^(ascii|base64|base64url|hex|latin1|ucs2|utf8)(Slice|Write)$/.test(name),
  );
}

function memberNames() {
  const { Dirent } = fs;
  const { Hash } = require("node:crypto");
  const { EventEmitter } = require("node:events");
  const classes = CLASSES.map((name) => Reflect.get(globalThis, name));
  classes.push(Intl.DateTimeFormat, Intl.NumberFormat);
  const objects = { Buffer, Intl, Response, URL, console, navigator, performance, process };
  const modules = builtinModules.filter((name) => !name.startsWith("_"));
  /** @type {[string, string[]][]} */
  const owners = [
    ["crypto.subtle", members(crypto.subtle)],
    ["fs.constants", members(fs.constants)],
    ["Stats.prototype", members(fs.statSync("."))],
  ];
  for (const [name, value] of Object.entries(objects)) owners.push([name, members(value)]);
  for (const Class of [...classes, Dirent, EventEmitter]) {
    owners.push([`${Class.name}.prototype`, members(Class.prototype)]);
  }
  owners.push(["Hash.prototype", Object.getOwnPropertyNames(Hash.prototype)]);
  for (const name of modules)
    owners.push([`node:${name.replace("node:", "")}`, Object.keys(require(name))]);
  const line = (/** @type {[string, string[]]} */ [owner, names]) =>
    `${owner}: ${[...new Set(names)]
      .filter((name) => /^[A-Za-z]\w*$/.test(name))
      .sort()
      .join(" ")}\n`;
  return owners.map(line).join("");
}

/**
 * The same server as in `server.rs`.
 * @type {http.RequestListener}
 */
async function serve(request, { socket }) {
  const { pathname, searchParams } = new URL(request.url ?? "", "http://server");
  const body = Buffer.concat(await request.toArray()).toString();
  if (pathname === "/hang") return;
  const echo = JSON.stringify({
    method: request.method,
    target: request.url,
    headers: request.headers,
    body,
  });
  const head = `HTTP/1.1 ${searchParams.get("status") ?? "200 OK"}\r\nconnection: close\r\n`;
  const headers = searchParams.getAll("header").map((header) => `${header}\r\n`);
  socket?.end(`${head}${headers.join("")}\r\n${searchParams.get("body") ?? echo}`);
}

/** @param {string} file */
async function record(file) {
  const lines = [];
  for (const line of fs.readFileSync(file, "utf8").trimEnd().split("\n")) {
    if (line.startsWith(ANSWER)) continue;
    lines.push(line);
    if (line === "" || line.startsWith("//")) continue;
    const scratch = fs.mkdtempSync(path.join(os.tmpdir(), "record-"));
    process.chdir(scratch);
    lines.push(ANSWER + (await answer(line, require)));
    process.chdir(__dirname);
    fs.rmSync(scratch, { recursive: true });
  }
  fs.writeFileSync(file, `${lines.join("\n")}\n`);
}

async function main() {
  if (!process.version.startsWith("v24.")) throw new Error("Run this with Node 24");
  if (new Intl.NumberFormat().resolvedOptions().locale !== "en-US")
    throw new Error("Set LC_ALL=en_US");
  fs.writeFileSync(path.join(__dirname, "../../src/member_names.txt"), memberNames());
  const server = http.createServer(serve).listen(0, "127.0.0.1");
  await require("node:events").once(server, "listening");
  process.env.SERVER = `http://127.0.0.1:${Object(server.address()).port}`;
  for (const file of fs.globSync(path.join(__dirname, "answers/*.txt"))) await record(file);
  server.close().closeAllConnections();
}

void main();
