// The format of `locales.txt`. Its generator, `tests/node/locales/record.js`, loads this file too.

/**
 * @typedef {Record<string, unknown[]>} Axes Options, each with the values that are recorded.
 *
 * @typedef {(string | number)[]} Table A pattern for each combination of the axes' values. A number
 * is the index of an identical pattern. In a pattern, `%` plus a key of FIELDS stands for that field, and
 * `%` plus a digit stands for a name, such as a month's, from `DateLayouts.names[digit]`.
 *
 * @typedef {{ type: string, width?: string, names: string[] }} Names
 *
 * @typedef {object} DateLayouts
 * @property {Names[]} names
 * @property {Table} date
 * @property {Table} time
 * @property {Table} weekdayTime
 * @property {Table} styles
 * @property {string[]} joins Patterns that join a date (`%D`) and a time (`%T`), shortest date first.
 * @property {string} decimal
 * @property {Record<string, string>} cycles The hour cycle for each value of the option `hour12`.
 *
 * @typedef {object} ZoneNames
 * @property {Record<string, string>} short Short names, keyed by the en-US long name or `<zone id>:<name>`.
 * @property {Record<string, string>} [long] Long names that differ from en-US, keyed like `short`.
 * @property {Record<string, string[]>} offsets By width, a `%h`/`%H`/`%M` pattern for each of OFFSETS.
 *
 * @typedef {object} Zone
 * @property {string} id
 * @property {number} since The time from which the UTC offset alone determines the zone's name.
 * @property {Record<number, string>} names The en-US long name for each offset, or "" if there is none.
 *
 * @typedef {object} NumberLayout
 * @property {string} group
 * @property {string} decimal
 * @property {number} groupSize The number of digits in each group, except the rightmost, which has 3.
 * @property {string[]} signs Patterns for no sign, minus and plus. Keys of SYMBOLS are placeholders.
 * @property {string[]} signsWithoutDigits The same for NaN and infinity.
 *
 * @typedef {object} NumberLayouts
 * @property {NumberLayout[]} layouts The first three are for decimals, percentages and currency codes.
 * @property {number} minimumGrouping
 * @property {Record<string, string>} symbols The locale's text for each part type, such as `minusSign`.
 * @property {Record<string, Record<string, [text: string, layout: number]>>} currencies By display and code.
 * @property {[scale: number, text: string, layout: number][]} [compact] Indexed by power of ten.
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
