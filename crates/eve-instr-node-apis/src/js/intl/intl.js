// The global `Intl`.
const { complete, completeClasses, unsupported } = require("../errors");
const { getCanonicalLocales, localeData, recorded } = require("./options");

/** @import { Locales } from "./options" */

/**
 * Wraps a class so that it can also be called without `new`, as Intl's classes can.
 * @param {new (locales: Locales, options: any) => object} Class
 */
function published(Class) {
  const { name } = Class;
  completeClasses(Class);
  Object.defineProperty(Class.prototype, Symbol.toStringTag, { value: `Intl.${name}` });
  const supportedLocalesOf = (/** @type {Locales} */ locales) =>
    getCanonicalLocales(locales).filter((locale) => localeData(`Intl.${name}`, "resolved", locale));
  return new Proxy(Object.assign(Class, { supportedLocalesOf }), {
    apply: (_, __, [locales, options]) => new Class(locales, options),
    construct: (_, [locales, options], subclass) =>
      Reflect.construct(Class, [locales, options], subclass),
  });
}

const Intl = complete("Intl", {
  Collator: published(require("./collator").Collator),
  DateTimeFormat: published(require("./date-format").DateTimeFormat),
  NumberFormat: published(require("./number-format").NumberFormat),
  /** @param {string} key */
  supportedValuesOf(key) {
    const values = recorded("values", `${key}`);
    if (!values) throw unsupported(`Intl.supportedValuesOf("${key}")`);
    return [...values];
  },
  [Symbol.toStringTag]: "Intl",
});

module.exports = { Intl };
