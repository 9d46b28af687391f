const native = require("../native/locales");
const { OptionReader, environmentLocale, getCanonicalLocales, localeData, recorded } = require("./options");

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
    const [named] = getCanonicalLocales(locales);
    this.#locale = named ?? environmentLocale();
    // Collation depends only on the language, so any region is accepted.
    const language = this.#locale.replace(/-[A-Z]{2}$/, "");
    // Code that names no locale must work on any machine, and ICU4X can sort every language.
    const usual =
      recorded("collation", this.#locale) ??
      recorded("collation", language) ??
      localeData(OWNER, "collation", named === undefined ? "en" : language);
    const reader = new OptionReader(OWNER, options);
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
    const locale = recorded("resolved", this.#locale)?.collator ?? this.#locale;
    return { locale, ...this.#options };
  }
}

module.exports = { Collator };
