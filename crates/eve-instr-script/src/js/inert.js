// Stubs for the exports that eve's modules lack. Unlike a stub for a Node API or a stand-in, one may be called
// while a module loads, so that the module's other exports can be used. The call returns another stub. Using a
// stub after loading throws an error that names the missing feature.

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
 * @param {boolean} [isResult] Whether the stub stands for a call's result. Awaiting such a stub throws.
 * @returns {unknown}
 */
export function inert(what, isResult) {
  const refuse = () => {
    throw refusal(what);
  };
  /** @param {boolean} called */
  const next = (called) =>
    modulesLoading > 0 && current() === undefined ? Object(inert(what, called)) : refuse();
  // The target is a function so that `new` works. `INERT` is an own property so that a spread copies it.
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
