const native = require("../native/locales");
const { Reader, localeData, recorded, requestedLocale } = require("./options");

/** @import { Locales, Options } from "./options" */

const OWNER = "Intl.Collator";

class Collator {
  #locale;
  #options;
  #compare;

  /**
   * @param {Locales} [locales]
   * @param {Options} [options]
   */
  constructor(locales, options) {
    this.#locale = requestedLocale(locales);
    // Sorting goes by language, so it serves any region too.
    const language = this.#locale.replace(/-[A-Z]{2}$/, "");
    const usual = recorded("collation", this.#locale) ?? localeData(OWNER, "collation", language);
    const reader = new Reader(OWNER, options);
    reader.only({ collation: undefined });
    this.#options = {
      usage: reader.choice("usage", ["sort"], ["search"]) ?? "sort",
      sensitivity: reader.choice("sensitivity", ["base", "accent", "case", "variant"]) ?? "variant",
      ignorePunctuation: reader.flag("ignorePunctuation") ?? false,
      collation: usual.collation,
      numeric: reader.flag("numeric") ?? false,
      caseFirst: reader.choice("caseFirst", ["upper", "lower", "false"]) ?? usual.caseFirst,
    };
    const compare = native.collator(this.#locale, this.#options);
    this.#compare = (/** @type {unknown} */ left, /** @type {unknown} */ right) =>
      compare(`${left}`, `${right}`);
  }

  get compare() {
    return this.#compare;
  }

  resolvedOptions() {
    return { locale: localeData(OWNER, "resolved", this.#locale).collator, ...this.#options };
  }
}

module.exports = { Collator };
