// Intercepts the ways in which code reaches outside its process.

import { createRequire } from "node:module";

const require = createRequire(import.meta.url);

/**
 * Calls `listen` before each call of a function of `owner` whose name matches.
 * @param {any} owner
 * @param {RegExp} names
 * @param {(values: any[], name: string) => void} listen
 */
export function before(owner, names, listen) {
  for (const name of Object.getOwnPropertyNames(owner).filter((name) => names.test(name))) {
    if (typeof owner[name] !== "function") continue;
    const value = new Proxy(owner[name], {
      apply: (target, self, values) => (listen(values, name), Reflect.apply(target, self, values)),
      construct: (target, values, made) => (listen(values, name), Reflect.construct(target, values, made)),
    });
    Reflect.defineProperty(owner, name, { value });
  }
}

/** @param {() => void} listen Called before a socket connects or sends, or a name is looked up. */
export function beforeNetwork(listen) {
  const dns = require("node:dns");
  before(require("node:net").Socket.prototype, /^connect$/, listen);
  before(require("node:dgram").Socket.prototype, /^(connect|send)$/, listen);
  for (const owner of [dns, dns.promises, dns.Resolver.prototype, dns.promises.Resolver.prototype]) {
    before(owner, /^(lookup|resolve|reverse)/, listen);
  }
}

/** @param {() => void} listen Called before a child process or a worker starts. */
export function beforeProgram(listen) {
  const children = require("node:child_process");
  before(children.ChildProcess.prototype, /^spawn$/, listen);
  before(children, /Sync$/, listen);
  before(require("node:worker_threads"), /^Worker$/, listen);
}
