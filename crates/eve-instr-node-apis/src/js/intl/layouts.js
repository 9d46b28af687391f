// The shape of `locales.txt`. Its recorder loads this file too.

/**
 * @typedef {Record<string, unknown[]>} Axes Options, each with the values that are recorded.
 *
 * @typedef {(string | number)[]} Table A pattern for each combination of some axes, where a number
 * is the place of an equal one. In a pattern, `%` and a letter of FIELDS is that field, and `%` and
 * a digit is a list of the locale's names.
 *
 * @typedef {{ type: string, width?: string, names: string[] }} Names
 *
 * @typedef {object} DateLayouts
 * @property {Names[]} names
 * @property {Table} date
 * @property {Table} time
 * @property {Table} weekdayTime
 * @property {Table} styles
 * @property {string[]} joins Of `%D` and `%T`, from the shortest date to the fullest.
 * @property {string} decimal
 * @property {Record<string, string>} cycles By the option `hour12`.
 *
 * @typedef {object} ZoneNames
 * @property {Record<string, string>} short By the American long name, or by `zone:` and that.
 * @property {Record<string, string>} [long] Where it is not the American one.
 * @property {Record<string, string[]>} offsets For each of OFFSETS, with `%h`, `%H` and `%M`.
 *
 * @typedef {object} Zone
 * @property {string} id
 * @property {number} since The time from which the offset alone tells the name.
 * @property {Record<number, string>} names The American long name by offset, empty if none.
 *
 * @typedef {object} NumberLayout
 * @property {string} group
 * @property {string} decimal
 * @property {number} groupSize Of all groups but the last.
 * @property {string[]} signs With none, minus and plus. The characters of SYMBOLS stand for parts.
 * @property {string[]} signsWithoutDigits The same for NaN and infinity.
 *
 * @typedef {object} NumberLayouts
 * @property {NumberLayout[]} layouts Those of decimals, percentages and currency codes come first.
 * @property {number} minimumGrouping
 * @property {Record<string, string>} symbols By the type of part.
 * @property {Record<string, Record<string, [text: string, layout: number]>>} currencies By display.
 * @property {[scale: number, text: string, layout: number][]} [compact] By magnitude.
 */

const PADDING = [undefined, "numeric", "2-digit"];
const STYLES = [undefined, "short", "medium", "long", "full"];
const WEEKDAY = [undefined, "short", "long"];
const ZONE_NAMES = [undefined, "short", "long", "shortOffset", "longOffset"];
const CLOCK = { hour12: [true, false], hour: PADDING, minute: PADDING, second: PADDING };

/** @satisfies {Record<string, Axes>} */
const AXES = {
  date: { weekday: WEEKDAY, year: PADDING, month: [...PADDING, "short", "long"], day: PADDING },
  time: { timeZoneName: ZONE_NAMES, ...CLOCK },
  weekdayTime: { weekday: WEEKDAY.slice(1), ...CLOCK },
  styles: { dateStyle: STYLES, timeStyle: STYLES, hour12: [true, false] },
};

/** @type {Record<string, [type: string, width: string] | undefined>} */
const FIELDS = {
  G: ["era", "short"],
  Y: ["year", "numeric"],
  y: ["year", "2-digit"],
  n: ["month", "numeric"],
  N: ["month", "2-digit"],
  e: ["day", "numeric"],
  E: ["day", "2-digit"],
  h: ["hour", "numeric"],
  H: ["hour", "2-digit"],
  m: ["minute", "numeric"],
  M: ["minute", "2-digit"],
  s: ["second", "numeric"],
  S: ["second", "2-digit"],
  z: ["timeZoneName", "short"],
  Z: ["timeZoneName", "long"],
};

/** UTC offsets in minutes: one sample for each way that an offset is written. */
const OFFSETS = [-330, -300, 0, 300, 330];

/** @type {Record<string, string | undefined>} */
const SYMBOLS = {
  "#": "integer",
  "-": "minusSign",
  "+": "plusSign",
  "%": "percentSign",
  "¤": "currency",
  "~": "compact",
};

/**
 * A field that is skipped between two requested fields, if any. No locale has a layout for such a
 * gap.
 * @param {Record<string, unknown>} fields
 */
function gapIn({ weekday, year, month, day, hour, minute, second, fractionalSecondDigits }) {
  if (year && day && !month) return "month";
  if (weekday && (year || month) && !day) return "day";
  if (fractionalSecondDigits && !second) return "second";
  return (hour || fractionalSecondDigits) && second && !minute ? "minute" : undefined;
}

module.exports = { AXES, FIELDS, OFFSETS, SYMBOLS, gapIn };
