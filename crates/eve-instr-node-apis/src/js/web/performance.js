const { now } = require("../native/monotonic");
const system = require("../native/system");
const { complete } = require("../errors");

/** @type {number | undefined} */
let timeOrigin;

const performance = {
  now: () => (system.clockRead(), now()),
  get timeOrigin() {
    return (timeOrigin ??= Date.now() - now());
  },
};

module.exports = { performance: complete("performance", performance) };
