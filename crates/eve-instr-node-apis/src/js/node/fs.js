// Exports each operation in Node's three styles: synchronous, promise and callback.
const files = require("../native/files");
const { checkType, complete } = require("../errors");
const { Dirent, Stats, operations } = require("./fs-operations");

/** @import { Call, Steps } from "./fs-operations" */

const NO_DATA = new Uint8Array();
const constants = { F_OK: 0, X_OK: 1, W_OK: 2, R_OK: 4 };

/** @type {(error: any, call: Call) => unknown} */
function explained(error, [path, { call }]) {
  if (!error?.code) return error;
  const syscall = call === "read" || call === "write" ? "open" : call;
  error.message = `${error.code}: ${error.message}, ${syscall} '${path}'`;
  return Object.assign(error, { syscall, path });
}

/** @param {Steps<unknown>} steps */
function runNow(steps) {
  let step = steps.next();
  while (!step.done) {
    const [path, operation, data = NO_DATA] = step.value;
    let result;
    try {
      result = files.run(path, operation, data);
    } catch (error) {
      step = steps.throw(explained(error, step.value));
      continue;
    }
    step = steps.next(result);
  }
  return step.value;
}

/** @param {Steps<unknown>} steps */
async function runLater(steps) {
  let step = steps.next();
  while (!step.done) {
    const call = step.value;
    const [path, operation, data = NO_DATA] = call;
    step = await files.start(path, operation, data).promise.then(
      (result) => steps.next(result),
      (error) => steps.throw(explained(error, call)),
    );
  }
  return step.value;
}

/** @param {unknown} path */
function existsSync(path) {
  try {
    runNow(operations.access(path));
    return true;
  } catch {
    return false;
  }
}

/** @type {Record<string, unknown>} */
const promises = { constants: complete("fs.constants", constants) };
const fs = { Dirent, Stats, constants, existsSync, promises };

for (const [name, operation] of Object.entries(operations)) {
  promises[name] = async (/** @type {unknown[]} */ ...values) => runLater(operation(...values));
  Object.assign(fs, {
    [`${name}Sync`]: (/** @type {unknown[]} */ ...values) => runNow(operation(...values)),
    [name](/** @type {any[]} */ ...values) {
      const done = values.pop();
      checkType("cb", "function", done);
      runLater(operation(...values)).then(
        (result) => done(null, result),
        (error) => done(error),
      );
    },
  });
}
complete("node:fs/promises", promises);

module.exports = fs;
