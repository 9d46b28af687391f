// During a build, tells the observer when the engine's own clock or random numbers are read.
const system = require("./native/system");

const { now } = Date;
const { random } = Math;

Date.now = () => (system.clockRead(), now());
Math.random = () => (system.randomRead(), random());
globalThis.Date = Date.prototype.constructor = new Proxy(Date, {
  apply: (target) => (system.clockRead(), target()),
  construct(target, values, subclass) {
    if (values.length === 0) system.clockRead();
    // Local times depend on `TZ`, so the build must track that variable.
    system.variable("TZ");
    return Reflect.construct(target, values, subclass);
  },
});
