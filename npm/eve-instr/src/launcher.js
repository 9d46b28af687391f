#!/usr/bin/env node
// The `eve-instr` command. It runs the binary, passes signals on, and ends as the binary did.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { constants } from "node:os";
import { isatty } from "node:tty";

import { findBinary } from "./binary.js";

try {
  const child = spawn(findBinary(), process.argv.slice(2), { stdio: "inherit" });
  process.on("SIGTERM", () => child.kill("SIGTERM"));
  process.on("SIGHUP", () => child.kill("SIGHUP"));
  // A terminal sends Ctrl-C to the binary too, and a second SIGINT would end a chat.
  process.on("SIGINT", () => [0, 1, 2].some(isatty) || child.kill("SIGINT"));
  const [status, signal] = /** @type {[number | null, NodeJS.Signals]} */ (await once(child, "exit"));
  process.exitCode = status ?? 128 + constants.signals[signal];
} catch (error) {
  console.error(`error: ${error instanceof Error ? error.message : error}`);
  process.exitCode = 1;
}
