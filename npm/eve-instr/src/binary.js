// Finds the native binary, for the launcher and the client.

import { createRequire } from "node:module";

/** @returns {string} The binary's path. */
export function findBinary() {
  if (process.env.EVE_INSTR_BINARY) return process.env.EVE_INSTR_BINARY;
  const name = `eve-instr-${process.platform}-${process.arch}`;
  const file = process.platform === "win32" ? "eve-instr.exe" : "eve-instr";
  try {
    return createRequire(import.meta.url).resolve(`${name}/${file}`);
  } catch (cause) {
    throw new Error(
      `eve-instr has no binary for this platform, since the package ${name} is not installed.\n` +
        "If optional dependencies were left out, or node_modules came from another platform, install again.\n" +
        "Otherwise build one. In a checkout of eve-instr, with Rust and a C compiler, run\n" +
        "  cargo install --locked --path crates/eve-instr-cli\n" +
        "and set EVE_INSTR_BINARY to the path that it prints.",
      { cause },
    );
  }
}
