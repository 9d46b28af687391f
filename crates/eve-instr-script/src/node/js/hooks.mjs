// Node's module hooks, which ../linker.rs answers. Before Node 22.15 they have a thread of their own.

import { ask, useLock } from "./channel.mjs";

/** @typedef {(target: string) => string[] | Promise<string[]>} NamesOf */

/**
 * The names that a module exports, which only the main thread can find out.
 * @type {NamesOf}
 */
let namesOf;

/** @param {NamesOf} find */
export function useNames(find) {
  namesOf = find;
}

/** @param {{ lock: Parameters<typeof useLock>[0], port: import("node:worker_threads").MessagePort }} data */
export function initialize({ lock, port }) {
  useLock(lock);
  /** @type {((names: string[]) => void)[]} */
  const waiting = [];
  port.on("message", (names) => waiting.shift()?.(names));
  namesOf = (target) =>
    new Promise((resolve) => {
      waiting.push(resolve);
      port.postMessage(target);
    });
}

/** @type {(specifier: string, context: import("node:module").ResolveHookContext, next: Function) => any} */
export function resolve(specifier, context, next) {
  const { parentURL: parent, conditions } = context;
  const isOurs = parent !== undefined && ![...conditions].includes("require");
  const url = isOurs ? ask({ Resolve: { parent, specifier } }) : null;
  if (url === null) return next(specifier, context);
  return url.startsWith("node:") ? next(url, context) : { url, importAttributes: {}, shortCircuit: true };
}

/** @type {(url: string, context: object, next: Function) => any} */
export function load(url, context, next) {
  const answer = /^(file|eve-instr.*?):/.test(url) ? ask({ Load: { url } }) : null;
  if (answer === null) return next(url, context);
  /** @param {{ source: string }} loaded */
  const moduleOf = ({ source }) => ({ format: "module", source, shortCircuit: true });
  if (answer.namesOf === undefined) return moduleOf(answer);
  /** @param {string[]} names */
  const withNames = (names) => moduleOf(ask({ Load: { url, names } }));
  const names = namesOf(answer.namesOf);
  return names instanceof Promise ? names.then(withNames) : withNames(names);
}
