// Gives `Date` another local time zone. The built-in engine would take the process's, which all agents share.

import { ask } from "./host.js";

const RealDate = Date;
const { parse } = Date;
const { getTime, setTime, toUTCString } = Date.prototype;
const [MINUTE, DAY] = [60_000, 86_400_000];
/** Matches date text that has a time zone. An ISO date with no time counts, since it means UTC. */
const HAS_ZONE =
  /^[-+]?\d{4,6}(-\d\d){0,2}$|(\d|[AP]M) *Z|:\d\d(\.\d+)? *([AP]M *)?[-+]\d|(\b|\d)(GMT|UTC?|[CEMP][DS]T|[CEW]ES?T)\b/i;

/** @type {(text: string) => string} */
function withoutBrackets(text) {
  let depth = 0;
  return text.replace(/[()]|[^()]+/g, (piece) => {
    depth = Math.max(0, depth + Number(piece === "(") - Number(piece === ")"));
    return depth > 0 || piece === ")" ? " " : piece;
  });
}

/**
 * @param {(time: number) => number} offsetAt The zone's milliseconds ahead of UTC.
 * @param {string} label What `toString` writes after the offset.
 */
export function useZone(offsetAt, label) {
  /** @param {number} time */
  const offsetOf = (time) => (Number.isNaN(new RealDate(time).getTime()) ? NaN : offsetAt(time));
  /**
   * A date whose UTC fields are the local fields of `date`.
   * @param {Date} date
   */
  const shifted = (date) => new RealDate(getTime.call(date) + offsetOf(getTime.call(date)));
  /**
   * A local time that a change of offset repeats or skips has the offset from before the change.
   * @param {number} local
   */
  function toUtc(local) {
    const [before, after] = [local - offsetOf(local - DAY), local - offsetOf(local + DAY)];
    return [before, after].find((time) => time + offsetOf(time) === local) ?? before;
  }
  /** @param {string} text */
  function parseLocal(text) {
    // Parsers skip what stands in brackets, even the name of a zone.
    if (HAS_ZONE.test(withoutBrackets(String(text)))) return parse(text);
    return toUtc(parse(text + (/\dT\d/i.test(text) ? "Z" : " GMT")));
  }

  for (const name of Object.getOwnPropertyNames(Date.prototype).filter((name) => /etUTC/.test(name))) {
    const inUtc = Reflect.get(Date.prototype, name);
    /** @type {(this: Date, ...values: unknown[]) => number} */
    const inZone = function (...values) {
      const result = inUtc.apply(shifted(this), values);
      return name.startsWith("set") ? setTime.call(this, toUtc(result)) : result;
    };
    Reflect.set(Date.prototype, name.replace("UTC", ""), inZone);
  }
  Reflect.set(Date.prototype, "getYear", /** @this {Date} */ function () {
    return this.getFullYear() - 1900;
  });
  Reflect.set(Date.prototype, "setYear", /** @type {(this: Date, year: number) => number} */ function (year) {
    return this.setFullYear(year >= 0 && year < 100 ? 1900 + Number(year) : year);
  });
  Date.prototype.getTimezoneOffset = function () {
    return 0 - Math.trunc(offsetOf(getTime.call(this)) / MINUTE);
  };
  const [DATE, TIME] = ["$1 $3 $2 $4", `$5 GMT±${label}`];
  for (const [name, layout] of [["toString", `${DATE} ${TIME}`], ["toDateString", DATE], ["toTimeString", TIME]]) {
    Reflect.set(Date.prototype, name, /** @this {Date} */ function () {
      const minutes = Math.abs(this.getTimezoneOffset());
      const digits = String(Math.floor(minutes / 60) * 100 + (minutes % 60)).padStart(4, "0");
      const written = toUTCString.call(shifted(this)).replace(/(\w+), (\d+) (\w+) (\S+) (\S+) GMT/, layout);
      return written.replace("±", (this.getTimezoneOffset() > 0 ? "-" : "+") + digits);
    });
  }
  Date.parse = parseLocal;

  /** @param {any[]} values What `new Date` was given. */
  function timeOf(values) {
    if (values.length === 0) return Date.now();
    if (values.length > 1) return toUtc(Reflect.apply(RealDate.UTC, undefined, values));
    return typeof values[0] === "string" ? parseLocal(values[0]) : values[0];
  }
  globalThis.Date = Date.prototype.constructor = new Proxy(RealDate, {
    apply: () => String(new RealDate(Date.now())),
    construct: (_, values, subclass) => Reflect.construct(RealDate, [timeOf(values)], subclass),
  });
}

/** Uses the zone of the agent's own `TZ`. */
export const useOwnZone = () => useZone((time) => ask({ kind: "ZoneOffset", time }) * 1000, "");
