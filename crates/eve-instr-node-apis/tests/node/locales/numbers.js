// Derives a locale's number layouts from Node's formatted output.
const { SYMBOLS } = require("../../../src/js/intl/layouts");

/** @import { NumberLayout, NumberLayouts } from "../../../src/js/intl/layouts" */

const CURRENCIES = Intl.supportedValuesOf("currency");
const CHARACTERS = Object.fromEntries(Object.entries(SYMBOLS).map(([key, type]) => [type, key]));

/** @type {(parts: Intl.NumberFormatPart[], type: string) => string} */
const partOf = (parts, type) => parts.find((part) => part.type === type)?.value ?? "";

/** @param {Intl.NumberFormatPart[]} parts */
const pattern = (parts) =>
  parts
    .map(({ type, value }) => (type === "literal" ? value : (CHARACTERS[type] ?? "#")))
    .join("")
    .replace(/#+/, "#");

/**
 * @param {string} locale
 * @returns {NumberLayouts}
 */
function numberLayouts(locale) {
  const formatter = (/** @type {Intl.NumberFormatOptions} */ options) =>
    new Intl.NumberFormat(locale, options);

  /** @type {(options: Intl.NumberFormatOptions, value?: number) => NumberLayout} */
  function layoutOf(options, value = 2) {
    const format = formatter({ ...options, minimumIntegerDigits: 9, minimumFractionDigits: 1 });
    const parts = format.formatToParts(value);
    const signed = formatter({ ...options, signDisplay: "always" });
    const signs = (/** @type {number} */ size) =>
      [format.formatToParts(size), format.formatToParts(-size), signed.formatToParts(size)].map(
        pattern,
      );
    return {
      group: partOf(parts, "group"),
      decimal: partOf(parts, "decimal"),
      groupSize: parts.filter((part) => part.type === "integer")[1].value.length,
      signs: signs(value),
      signsWithoutDigits: signs(Infinity),
    };
  }

  const layouts = [
    layoutOf({}),
    layoutOf({ style: "percent" }),
    layoutOf({ style: "currency", currency: "XTS" }),
  ];
  /** @param {NumberLayout} layout */
  function placeOf(layout) {
    const place = layouts.findLastIndex(
      (known) => JSON.stringify(known) === JSON.stringify(layout),
    );
    return place < 0 ? layouts.push(layout) - 1 : place;
  }

  /** @param {"symbol" | "code"} currencyDisplay */
  function currencies(currencyDisplay) {
    /** @type {Record<string, [string, number]>} */
    const unusual = {};
    for (const currency of CURRENCIES) {
      const options = /** @type {const} */ ({ style: "currency", currency, currencyDisplay });
      const [text, place] = [
        partOf(formatter(options).formatToParts(2), "currency"),
        placeOf(layoutOf(options)),
      ];
      if (text !== currency || place !== 2) unusual[currency] = [text, place];
    }
    return unusual;
  }

  /** The steps of compact notation, or `undefined` if the locale's suffixes have plural forms. */
  function compact() {
    const format = formatter({ notation: "compact", useGrouping: false });
    /** @type {NonNullable<NumberLayouts["compact"]>} */
    const steps = [];
    for (let magnitude = 0; magnitude < 20; magnitude++) {
      const samples = [1, 1.5, 2, 5].map((times) => format.formatToParts(times * 10 ** magnitude));
      if (new Set(samples.map((parts) => pattern(parts) + partOf(parts, "compact"))).size > 1)
        return undefined;
      const scale = magnitude + 1 - partOf(samples[2], "integer").length;
      const layout = layoutOf({ notation: "compact" }, 2 * 10 ** magnitude);
      steps.push([scale, partOf(samples[2], "compact"), placeOf(layout)]);
    }
    while (`${steps.at(-1)}` === `${steps.at(-2)}`) steps.pop();
    return steps;
  }

  const signed = formatter({ style: "percent", signDisplay: "always" });
  const parts = [1, -Infinity, NaN].flatMap((value) => signed.formatToParts(value));
  const types = ["minusSign", "plusSign", "percentSign", "infinity", "nan"];
  return {
    minimumGrouping: partOf(formatter({}).formatToParts(1000), "group") ? 1 : 2,
    symbols: Object.fromEntries(types.map((type) => [type, partOf(parts, type)])),
    currencies: { symbol: currencies("symbol"), code: currencies("code") },
    compact: compact(),
    layouts,
  };
}

module.exports = { CURRENCIES, numberLayouts };
