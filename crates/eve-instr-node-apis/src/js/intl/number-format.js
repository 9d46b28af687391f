const native = require("../native/decimals");
const { unsupported } = require("../errors");
const { SYMBOLS } = require("./layouts");
const {
  OptionReader,
  joined,
  localeData,
  recorded,
  requestedLocale,
  withoutUnset,
} = require("./options");

/** @import { NumberLayout, NumberLayouts } from "./layouts" */
/** @import { Locales, Options, Part } from "./options" */
/** @typedef {InstanceType<typeof OptionReader>} OptionReader */

const OWNER = "Intl.NumberFormat";
const STYLES = ["decimal", "percent", "currency"];
const SIGN_DISPLAYS = ["auto", "never", "always", "exceptZero", "negative"];
const ROUNDING_MODES =
  "ceil floor expand trunc halfCeil halfFloor halfExpand halfTrunc halfEven".split(" ");
const DECIMAL = /^-?\d+(\.\d+)?(e[+-]?\d+)?$/;

/** @param {OptionReader} reader */
function readStyle(reader) {
  const style = reader.choice("style", STYLES, ["unit"]) ?? "decimal";
  const currency = reader.options.currency?.toString().toUpperCase();
  if (currency !== undefined && !/^[A-Z]{3}$/.test(currency)) {
    throw new RangeError(`Invalid currency code : ${reader.options.currency}`);
  }
  if (style !== "currency") return { style };
  if (!currency) throw new TypeError("Currency code is required with currency style.");
  if (recorded("currency-digits", currency) === undefined)
    throw reader.refusal("currency", currency);
  return {
    style,
    currency,
    currencyDisplay:
      reader.choice("currencyDisplay", ["symbol", "code"], ["narrowSymbol", "name"]) ?? "symbol",
    currencySign: reader.choice("currencySign", ["standard"], ["accounting"]) ?? "standard",
  };
}

/** @type {(reader: OptionReader, style: Options, compact: boolean) => Options} */
function readDigits(reader, { style, currency }, compact) {
  const fewest = reader.count("minimumSignificantDigits", 1, 21);
  const maximumSignificantDigits = reader.count("maximumSignificantDigits", fewest ?? 1, 21);
  if (fewest ?? maximumSignificantDigits) {
    return {
      minimumSignificantDigits: fewest ?? 1,
      maximumSignificantDigits: maximumSignificantDigits ?? 21,
    };
  }
  const least = reader.count("minimumFractionDigits", 0, 100);
  const most = reader.count("maximumFractionDigits", least ?? 0, 100);
  if (compact && (least ?? most) === undefined) {
    const significant = { minimumSignificantDigits: 1, maximumSignificantDigits: 2 };
    return { minimumFractionDigits: 0, maximumFractionDigits: 0, ...significant };
  }
  const usual = currency ? recorded("currency-digits", currency) : 0;
  return {
    minimumFractionDigits: least ?? Math.min(usual, most ?? usual),
    maximumFractionDigits: most ?? Math.max(style === "decimal" ? 3 : usual, least ?? 0),
  };
}

/** @type {(reader: OptionReader, usual: string) => string | false} */
function readGrouping(reader, usual) {
  const given = reader.options.useGrouping;
  if (given === undefined || given === "true" || given === "false") return usual;
  if (given === true) return "always";
  return (given && reader.choice("useGrouping", ["min2", "auto", "always"])) || false;
}

/**
 * `value` as decimal text, or "NaN" or "±Infinity". A numeric string keeps its full precision.
 * @param {unknown} value
 */
function exactly(value) {
  const primitive = value instanceof Object ? value.valueOf() : value;
  const number = Number(primitive);
  if (typeof primitive === "bigint") return `${primitive}`;
  const text = `${primitive}`.trim().replace(/^\+/, "");
  if (number !== 0 && Number.isFinite(number) && DECIMAL.test(text)) return text;
  return Object.is(number, -0) ? "-0" : `${number}`;
}

class NumberFormat {
  /** @type {NumberLayouts} */
  #layouts;
  #options;

  /**
   * @param {Locales} [locales]
   * @param {Options} [options]
   */
  constructor(locales, options) {
    const locale = requestedLocale(locales);
    this.#layouts = localeData(OWNER, "numbers", locale);
    const reader = new OptionReader(OWNER, options);
    reader.only({ numberingSystem: "latn", roundingIncrement: 1, roundingPriority: "auto" });
    const style = readStyle(reader);
    const notation = reader.choice(
      "notation",
      ["standard", "compact"],
      ["scientific", "engineering"],
    );
    const compact = notation === "compact";
    if (compact && (style.style !== "decimal" || !this.#layouts.compact)) {
      throw unsupported(`The compact notation of a ${style.style} in the locale "${locale}"`);
    }
    const digits = readDigits(reader, style, compact);
    const hasBoth = "maximumFractionDigits" in digits && "maximumSignificantDigits" in digits;
    this.#options = withoutUnset({
      locale: recorded("resolved", locale).format,
      numberingSystem: "latn",
      ...style,
      minimumIntegerDigits: reader.count("minimumIntegerDigits", 1, 21) ?? 1,
      ...digits,
      useGrouping: readGrouping(reader, compact ? "min2" : "auto"),
      notation: notation ?? "standard",
      compactDisplay: compact
        ? (reader.choice("compactDisplay", ["short"], ["long"]) ?? "short")
        : undefined,
      signDisplay: reader.choice("signDisplay", SIGN_DISPLAYS) ?? "auto",
      roundingIncrement: 1,
      roundingMode: reader.choice("roundingMode", ROUNDING_MODES) ?? "halfExpand",
      roundingPriority: hasBoth ? "morePrecision" : "auto",
      trailingZeroDisplay:
        reader.choice("trailingZeroDisplay", ["auto", "stripIfInteger"]) ?? "auto",
    });
  }

  get format() {
    return (/** @type {unknown} */ value) => joined(this.formatToParts(value));
  }

  /**
   * @param {unknown} value
   * @returns {Part[]}
   */
  formatToParts(value) {
    const { style, currency, currencyDisplay } = this.#options;
    const { layouts, symbols, currencies } = this.#layouts;
    const { digits, compact } = this.#rounded(exactly(value));
    const [text, place] = compact ??
      currencies[currencyDisplay]?.[currency] ?? [currency, STYLES.indexOf(style)];
    const signs = layouts[place][DECIMAL.test(digits) ? "signs" : "signsWithoutDigits"];
    const pieces = signs[this.#sign(digits)].split(/([#%¤~+-])/).filter(Boolean);
    return pieces.flatMap((piece) => {
      const type = SYMBOLS[piece];
      if (type === "integer") return this.#digitParts(digits.replace("-", ""), layouts[place]);
      return type ? { type, value: symbols[type] ?? text } : { type: "literal", value: piece };
    });
  }

  resolvedOptions() {
    return { ...this.#options };
  }

  /**
   * @param {string} exact
   * @returns {{ digits: string, compact?: [text: string, layout: number] }}
   */
  #rounded(exact) {
    if (!DECIMAL.test(exact)) return { digits: exact };
    const options = this.#options;
    const steps = this.#layouts.compact;
    if (options.notation !== "compact" || !steps) {
      return { digits: native.round(exact, options.style === "percent" ? 2 : 0, options) };
    }
    const stepAt = (/** @type {number} */ magnitude) =>
      steps[Math.min(Math.max(magnitude, 0), steps.length - 1)];
    const [tentative] = stepAt(native.magnitude(exact));
    // Rounding may carry into the next step, as from 999.95K to 1M.
    const carried = native.magnitude(native.round(exact, -tentative, options)) + tentative;
    const [scale, ...compact] = stepAt(carried);
    return { digits: native.round(exact, -scale, options), compact };
  }

  /**
   * The index into a layout's `signs`.
   * @param {string} digits
   */
  #sign(digits) {
    const [negative, zero] = [digits.startsWith("-"), !/[1-9I]/.test(digits)];
    const display = this.#options.signDisplay;
    if (display === "never" || (zero && (display === "exceptZero" || display === "negative")))
      return 0;
    return negative ? 1 : display === "always" || display === "exceptZero" ? 2 : 0;
  }

  /** @type {(digits: string, layout: NumberLayout) => Part[]} */
  #digitParts(digits, { group, decimal, groupSize }) {
    const { symbols, minimumGrouping } = this.#layouts;
    if (digits === "NaN") return [{ type: "nan", value: symbols.nan }];
    if (digits === "Infinity") return [{ type: "infinity", value: symbols.infinity }];
    const [integer, fraction] = digits.split(".");
    const auto = this.#options.notation === "compact" ? 2 : minimumGrouping;
    /** @type {Record<string, number | undefined>} */
    const leastLeading = { auto, min2: 2, always: 1 };
    const leading = leastLeading[this.#options.useGrouping] ?? Infinity;
    /** @type {Part[]} */
    const parts = [];
    let end = integer.length;
    for (let size = 3; integer.length >= 3 + leading && end > size; end -= size, size = groupSize) {
      parts.push(
        { type: "integer", value: integer.slice(end - size, end) },
        { type: "group", value: group },
      );
    }
    parts.push({ type: "integer", value: integer.slice(0, end) });
    parts.reverse();
    if (fraction)
      parts.push({ type: "decimal", value: decimal }, { type: "fraction", value: fraction });
    return parts;
  }
}

module.exports = { NumberFormat };
