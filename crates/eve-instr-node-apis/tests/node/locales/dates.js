// Derives a locale's date patterns from Node's formatted output.
const { AXES, FIELDS, gapIn } = require("../../../src/js/intl/layouts");

/** @import { Axes, DateLayouts, Names, Table } from "../../../src/js/intl/layouts" */
/** @typedef {Record<string, any>} Options */

/** A date whose fields, except the full year, have one digit each, so that zero padding is visible. */
const PROBE = Date.UTC(2003, 1, 4, 5, 6, 7);

/** @type {Record<string, number[] | undefined>} */
const NAME_PROBES = {
  month: Array.from({ length: 12 }, (_, month) => Date.UTC(2003, month, 4)),
  weekday: Array.from({ length: 7 }, (_, day) => Date.UTC(2003, 1, 2 + day)),
  dayPeriod: Array.from({ length: 24 }, (_, hour) => Date.UTC(2003, 1, 4, hour, 6)),
};

/** @param {Axes} axes */
const combinations = (axes) =>
  Object.entries(axes).reduce(
    (all, [name, values]) =>
      all.flatMap((some) => values.map((value) => ({ ...some, [name]: value }))),
    /** @type {Options[]} */ ([{}]),
  );

/** @type {(format: Intl.DateTimeFormat, type: string) => Names} */
function namesOf(format, type) {
  const names = (NAME_PROBES[type] ?? []).map(
    (time) => `${format.formatToParts(time).find((part) => part.type === type)?.value}`,
  );
  const width = Reflect.get(format.resolvedOptions(), type);
  return { type, width, names: new Set(names).size === 2 ? [names[0], names[12]] : names };
}

/**
 * @param {string} locale
 * @returns {DateLayouts}
 */
function dateLayouts(locale) {
  /** @type {Names[]} */
  const lists = [];
  const formatter = (/** @type {Options} */ options) =>
    new Intl.DateTimeFormat(locale, { ...options, timeZone: "UTC" });

  /** @type {(format: Intl.DateTimeFormat, part: Intl.DateTimeFormatPart) => string} */
  function piece(format, { type, value }) {
    if (type === "literal") return value;
    const { dateStyle, timeStyle } = format.resolvedOptions();
    const numeric = /^\d+$/.test(value) && (value.length === 2 ? "2-digit" : "numeric");
    const width = type === "timeZoneName" ? (timeStyle === "full" ? "long" : "short") : numeric;
    const letter = Object.keys(FIELDS).find((key) => `${FIELDS[key]}` === `${type},${width}`);
    if (letter) return `%${letter}`;
    const found = namesOf(format, type);
    // With `dateStyle` or `timeStyle`, Node reports no width for the names, so match any width.
    const hasStyle = dateStyle ?? timeStyle;
    let place = lists.findIndex(
      (list) => `${list.names}` === `${found.names}` && (hasStyle || list.width === found.width),
    );
    if (place < 0) place = lists.push(found) - 1;
    if (place > 9 || found.names.length === 0)
      throw new Error(`Cannot record ${type} in ${locale}`);
    return `%${place}`;
  }

  /** @param {Options} options */
  function pattern(options) {
    const { hour12: _, ...fields } = options;
    if (!Object.values(fields).some(Boolean) || gapIn(fields)) return "";
    // Node adds a date if only `timeZoneName` is requested, so return this pattern directly.
    if (Object.values(fields).filter(Boolean).length === 1 && fields.timeZoneName) return "%z";
    const format = formatter(options);
    return format
      .formatToParts(PROBE)
      .map((part) => piece(format, part))
      .join("");
  }

  /** @type {(axes: Axes) => Table} */
  const table = (axes) =>
    combinations(axes)
      .map(pattern)
      .map((text, place, all) => (all.indexOf(text) < place ? all.indexOf(text) : text));

  const time = { hour: "numeric", minute: "numeric", hour12: false };
  const joins = [
    { month: "numeric" },
    { month: "short" },
    { month: "long" },
    { month: "long", weekday: "long" },
  ].map((fields) => {
    const date = { ...fields, year: "numeric", day: "numeric" };
    return pattern({ ...date, ...time })
      .replace(pattern(date), "%D")
      .replace(pattern(time), "%T");
  });
  return {
    cycles: Object.fromEntries(
      [undefined, true, false].map((hour12) => [
        `${hour12}`,
        `${formatter({ hour: "numeric", hour12 }).resolvedOptions().hourCycle}`,
      ]),
    ),
    decimal: formatter({ second: "numeric", fractionalSecondDigits: 1 })
      .format(0)
      .replaceAll(/[\d\p{L}]/gu, ""),
    joins,
    date: table(AXES.date),
    time: table(AXES.time),
    weekdayTime: table(AXES.weekdayTime),
    styles: table(AXES.styles),
    names: lists,
  };
}

module.exports = { dateLayouts };
