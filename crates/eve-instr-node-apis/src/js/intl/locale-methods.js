// Replacements for QuickJS's `toLocale…` methods and `localeCompare`, which ignore the locale.
const { unsupported } = require("../errors");
const { getCanonicalLocales } = require("./options");

/** @import { Locales, Options } from "./options" */
/** @typedef {(self: any, locales: Locales, options: Options) => string} Method */

/** @type {(purpose: "date" | "time" | "both") => Method} */
const date = (purpose) => (self, locales, options) => {
  const time = Date.prototype.getTime.call(self);
  if (Number.isNaN(time)) return "Invalid Date";
  return new (require("./date-format").DateTimeFormat)(locales, options, purpose).format(time);
};

/** @type {Method} */
const number = (self, locales, options) =>
  new (require("./number-format").NumberFormat)(locales, options).format(self);

/** @type {Method} */
const list = (self, locales, options) =>
  Array.from(self, (/** @type {any} */ item) => item?.toLocaleString(locales, options)).join();

/** @type {(change: "toLowerCase" | "toUpperCase") => Method} */
const recase = (change) => (self, locales) => {
  // As in Node, the environment's locale does not count here.
  const [locale = ""] = getCanonicalLocales(locales);
  // Only these languages have their own rules of letter case.
  if (/^(az|el|lt|tr)\b/.test(locale)) throw unsupported(`Changing case in the locale "${locale}"`);
  return `${self}`[change]();
};

/** Caches the last collator, since a sort asks for the same one on each comparison. */
let latest = { key: "", compare: (/** @type {string} */ _left, /** @type {string} */ _right) => 0 };

/** @type {(self: string, other: string, locales: Locales, options: Options) => number} */
function localeCompare(self, other, locales, options) {
  const { usage, collation, sensitivity, ignorePunctuation, numeric, caseFirst } = options ?? {};
  const key = JSON.stringify([
    locales,
    usage,
    collation,
    sensitivity,
    ignorePunctuation,
    numeric,
    caseFirst,
  ]);
  if (key !== latest.key) {
    latest = { key, compare: new (require("./collator").Collator)(locales, options).compare };
  }
  return latest.compare(self, other);
}

module.exports = {
  Array: { toLocaleString: list },
  BigInt: { toLocaleString: number },
  Date: {
    toLocaleDateString: date("date"),
    toLocaleString: date("both"),
    toLocaleTimeString: date("time"),
  },
  Number: { toLocaleString: number },
  String: {
    localeCompare,
    toLocaleLowerCase: recase("toLowerCase"),
    toLocaleUpperCase: recase("toUpperCase"),
  },
  TypedArray: { toLocaleString: list },
};
