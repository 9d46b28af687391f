const { unsupported } = require("../errors");
const { AXES, FIELDS, gapIn } = require("./layouts");
const {
  OptionReader,
  joined,
  localeData,
  recorded,
  requestedLocale,
  withoutUnset,
} = require("./options");
const { offsetAt, pad, timeZone, zoneName } = require("./time-zones");

/** @import { DateLayouts } from "./layouts" */
/** @import { Locales, Options, Part } from "./options" */

const OWNER = "Intl.DateTimeFormat";
const DATE = ["weekday", "year", "month", "day"];
const TIME = ["hour", "minute", "second", "fractionalSecondDigits"];

/**
 * For each formatting method: unless the options name a field in `needs`, the `defaults` are added.
 * `forbids` is the style option that the method rejects.
 * @satisfies {Record<string, { needs: string[], defaults: string[], forbids?: string }>}
 */
const PURPOSES = {
  format: { needs: [...DATE, ...TIME], defaults: DATE.slice(1) },
  date: { needs: DATE, defaults: DATE.slice(1), forbids: "timeStyle" },
  time: { needs: TIME, defaults: TIME.slice(0, 3), forbids: "dateStyle" },
  both: { needs: [...DATE, ...TIME], defaults: [...DATE.slice(1), ...TIME.slice(0, 3)] },
};

/**
 * @param {InstanceType<typeof OptionReader>} reader
 * @param {{ needs: string[], defaults: string[], forbids?: string }} purpose
 */
function readFields(reader, { needs, defaults, forbids }) {
  /** @type {Options} */
  const fields = withoutUnset({
    weekday: reader.choice("weekday", AXES.date.weekday, ["narrow"]),
    year: reader.choice("year", AXES.date.year),
    month: reader.choice("month", AXES.date.month, ["narrow"]),
    day: reader.choice("day", AXES.date.day),
    hour: reader.choice("hour", AXES.time.hour),
    minute: reader.choice("minute", AXES.time.minute),
    second: reader.choice("second", AXES.time.second),
    fractionalSecondDigits: reader.count("fractionalSecondDigits", 1, 3),
    timeZoneName: reader.choice("timeZoneName", AXES.time.timeZoneName, [
      "shortGeneric",
      "longGeneric",
    ]),
  });
  const styles = withoutUnset({
    dateStyle: reader.choice("dateStyle", AXES.styles.dateStyle),
    timeStyle: reader.choice("timeStyle", AXES.styles.timeStyle),
  });
  const [[field], [style]] = [Object.keys(fields), Object.keys(styles)];
  if (field && style) throw new TypeError(`Can't set option ${field} when ${style} is used`);
  if (forbids && forbids in styles) throw new TypeError(`Invalid option : ${forbids}`);
  if (style) return styles;
  if (!needs.some((name) => name in fields)) for (const name of defaults) fields[name] = "numeric";
  const gap = gapIn(fields);
  if (gap) throw unsupported(`${OWNER} with ${Object.keys(fields).join(", ")} but no ${gap}`);
  return fields;
}

/** @type {(layouts: DateLayouts, fields: Options, hour12: boolean) => string} */
function patternFor(layouts, fields, hour12) {
  /** @type {Options} */
  const key = { ...fields, hour12 };
  const look = (/** @type {keyof typeof AXES} */ table) => {
    /** @type {[string, unknown[]][]} */
    const axes = Object.entries(AXES[table]);
    const place = axes.reduce((at, [name, all]) => at * all.length + all.indexOf(key[name]), 0);
    const entry = layouts[table][place];
    return `${typeof entry === "number" ? layouts[table][entry] : entry}`;
  };
  const { weekday, year, month, day, timeZoneName, fractionalSecondDigits } = fields;
  if (fields.dateStyle || fields.timeStyle) return look("styles");
  if (weekday && !(year || month || day || timeZoneName || fractionalSecondDigits))
    return look("weekdayTime");
  const [date, time] = [look("date"), look("time")];
  if (!date || !time) return date || time;
  const length = month === "long" ? (weekday ? 3 : 2) : month === "short" ? 1 : 0;
  return layouts.joins[length].replace(/%[DT]/g, (slot) => (slot === "%D" ? date : time));
}

class DateTimeFormat {
  /** @type {DateLayouts} */
  #layouts;
  /** Alternating literal text and field letters. */
  #pieces;
  #locale;
  #fields;
  #hourCycle;
  #zone;

  /**
   * @param {Locales} [locales]
   * @param {Options} [options]
   * @param {keyof typeof PURPOSES} [purpose]
   */
  constructor(locales, options, purpose = "format") {
    this.#locale = requestedLocale(locales);
    this.#layouts = localeData(OWNER, "dates", this.#locale);
    const reader = new OptionReader(OWNER, options);
    reader.only({ calendar: "gregory", numberingSystem: "latn", dayPeriod: undefined });
    reader.choice("formatMatcher", ["basic", "best fit"]);
    const cycle = reader.choice("hourCycle", ["h12", "h23"], ["h11", "h24"]);
    const hour12 = reader.flag("hour12");
    this.#hourCycle = (hour12 === undefined && cycle) || this.#layouts.cycles[`${hour12}`];
    this.#zone = timeZone(options?.timeZone);
    this.#fields = readFields(reader, PURPOSES[purpose]);
    const pattern = patternFor(this.#layouts, this.#fields, this.#hourCycle !== "h23");
    // `era` is supported only for Luxon, which finds a zone's offset from an en-US date with its era.
    const mayHaveEra = this.#locale === "en-US" && /^%[nN]\/%[eE]\/%Y/.test(pattern);
    const era = mayHaveEra && options?.era === "short";
    if (!era) reader.only({ era: undefined });
    this.#pieces = (era ? pattern.replace("%Y", "%Y %G") : pattern).split(/%(.)/);
  }

  get format() {
    // V8 turns U+202F into a plain space in `format`, but not in `formatToParts`.
    return (/** @type {Date | number} */ date) =>
      joined(this.formatToParts(date)).replaceAll("\u202f", " ");
  }

  /** @param {Date | number} date */
  formatToParts(date = Date.now()) {
    const moment = this.#moment(new Date(+date).getTime());
    const parts = this.#pieces.flatMap((value, place) =>
      place % 2 === 0 ? { type: "literal", value } : this.#parts(value, moment),
    );
    return parts.filter((part) => part.value !== "");
  }

  resolvedOptions() {
    const { dateStyle, timeStyle, fractionalSecondDigits, timeZoneName, hour } = this.#fields;
    const letters = this.#pieces.filter((_, place) => place % 2 === 1 && !dateStyle && !timeStyle);
    const widths = Object.fromEntries(letters.map((letter) => this.#field(letter)));
    return withoutUnset({
      locale: recorded("resolved", this.#locale).format,
      calendar: "gregory",
      numberingSystem: "latn",
      timeZone: this.#zone.id,
      ...((hour || timeStyle) && { hourCycle: this.#hourCycle, hour12: this.#hourCycle !== "h23" }),
      ...Object.fromEntries(
        ["weekday", "era", "year", "month", "day", "dayPeriod", ...TIME].map((name) => [
          name,
          widths[name],
        ]),
      ),
      fractionalSecondDigits,
      timeZoneName,
      dateStyle,
      timeStyle,
    });
  }

  /** @param {string} letter */
  #field(letter) {
    const names = this.#layouts.names[Number(letter)];
    return FIELDS[letter] ?? /** @type {const} */ ([names.type, names.width]);
  }

  /** @param {number} time */
  #moment(time) {
    if (Number.isNaN(time)) throw new RangeError("Invalid time value");
    const offset = offsetAt(this.#zone, time);
    const local = new Date(time + offset * 1000);
    const year = local.getUTCFullYear();
    if (!(year >= 1)) throw unsupported(`The year ${year} in ${OWNER}`);
    return { time, offset, local, year };
  }

  /**
   * @param {string} letter
   * @param {{ time: number, local: Date, offset: number, year: number }} moment
   * @returns {Part[]}
   */
  #parts(letter, moment) {
    const [type, width] = this.#field(letter);
    const { timeZoneName, fractionalSecondDigits } = this.#fields;
    if (type === "timeZoneName") {
      return [{ type, value: zoneName(this.#zone, moment, timeZoneName ?? width, this.#locale) }];
    }
    if (type === "era") return [{ type, value: "AD" }];
    const { local, year } = moment;
    const [month, hour] = [local.getUTCMonth(), local.getUTCHours()];
    const names = this.#layouts.names[Number(letter)]?.names;
    if (names) {
      const dayPeriod = Math.floor((hour * names.length) / 24);
      return [{ type, value: names[{ month, dayPeriod }[type] ?? local.getUTCDay()] }];
    }
    const number =
      {
        year: width === "2-digit" ? year % 100 : year,
        month: month + 1,
        day: local.getUTCDate(),
        hour: { h11: hour % 12, h12: hour % 12 || 12 }[this.#hourCycle] ?? hour,
        minute: local.getUTCMinutes(),
      }[type] ?? local.getUTCSeconds();
    const part = { type, value: width === "2-digit" ? pad(number) : `${number}` };
    if (type !== "second" || !fractionalSecondDigits) return [part];
    const value = `${local.getUTCMilliseconds()}`.padStart(3, "0").slice(0, fractionalSecondDigits);
    return [
      part,
      { type: "literal", value: this.#layouts.decimal },
      { type: "fractionalSecond", value },
    ];
  }
}

module.exports = { DateTimeFormat };
