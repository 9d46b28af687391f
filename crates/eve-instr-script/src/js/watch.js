// During a build, reports reads of the language's own clock and random numbers. Each engine reports the reads
// of its other APIs.

import { observe } from "./host.js";

const { now } = Date;
const { random } = Math;

Date.now = () => (observe("Clock"), now());
Math.random = () => (observe("Random"), random());
globalThis.Date = Date.prototype.constructor = new Proxy(Date, {
  apply: (target) => (observe("Clock"), target()),
  construct(target, values, subclass) {
    if (values.length === 0) observe("Clock");
    // Local times depend on `TZ`.
    observe({ Variable: "TZ" });
    return Reflect.construct(target, values, subclass);
  },
});
