// During a build, reports reads of the language's own clock and random numbers. Each engine reports the reads
// of its other APIs.

import { observe } from "./host.js";

const { now, parse } = Date;
const { random } = Math;
/** Local times depend on `TZ`. */
const observeZone = () => observe({ Variable: "TZ" });

Date.now = () => (observe("Clock"), now());
Date.parse = (text) => (observeZone(), parse(text));
Math.random = () => (observe("Random"), random());
globalThis.Date = Date.prototype.constructor = new Proxy(Date, {
  apply: (target) => (observe("Clock"), target()),
  construct(target, values, subclass) {
    if (values.length === 0) observe("Clock");
    observeZone();
    return Reflect.construct(target, values, subclass);
  },
});
