// Stubs for the parts of eve that eve-instr lacks. A module may call a stub while it loads, so that
// the module's other exports can be used. The result is another stub, which throws by name when it
// is used later.

import { current } from "./current.js";
import { INERT } from "./definitions.js";
import { refusal } from "./host.js";

let modulesLoading = 0;

/**
 * @template T
 * @param {() => Promise<T>} load
 */
export async function whileLoading(load) {
  modulesLoading++;
  try {
    return await load();
  } finally {
    modulesLoading--;
  }
}

/**
 * @param {string} what
 * @param {boolean} [isResult] Whether it stands for the result of a call, which nobody may await.
 * @returns {unknown}
 */
export function inert(what, isResult) {
  const refuse = () => {
    throw refusal(what);
  };
  /** @param {boolean} called */
  const next = (called) =>
    modulesLoading > 0 && current() === undefined ? Object(inert(what, called)) : refuse();
  // A class needs a real function behind the proxy to be constructed, and a spread keeps the mark.
  return new Proxy(Object.assign(function () {}, { [INERT]: what }), {
    apply: () => next(true),
    construct: () => next(true),
    get(target, name) {
      if (name === INERT || name === "prototype") return Reflect.get(target, name);
      if (name === "then") return isResult ? refuse() : undefined;
      if (name === "__esModule") return undefined;
      return typeof name === "symbol" || name === "toJSON" ? refuse() : next(false);
    },
  });
}
