const native = require("../native/locales");
const system = require("../native/system");
const { unsupported } = require("../errors");
const { OFFSETS } = require("./layouts");
const { recorded } = require("./options");

/** @import { Zone, ZoneNames } from "./layouts" */
/** @typedef {Zone & { fixed?: number }} TimeZone */

const pad = (/** @type {number | string} */ value) => `${value}`.padStart(2, "0");

/** @returns {TimeZone} */
function localZone() {
  const name = native.zoneName(system.variable("TZ") ?? "");
  if (name === undefined) throw unsupported('The local time zone "/etc/localtime"');
  // As for `Date`, a POSIX rule such as `JST-9` gives its offsets, and an unknown zone is UTC.
  const nameless = { id: name, since: Infinity, names: {} };
  if (native.offsetAt(name, 0) === undefined) return { ...nameless, fixed: 0 };
  return recorded("zone", name) ?? nameless;
}

/**
 * @param {unknown} given
 * @returns {TimeZone}
 */
function timeZone(given) {
  if (given === undefined) return localZone();
  const [, sign, hours, minutes = "00"] =
    /^([+-])([01]\d|2[0-3])(?::?([0-5]\d))?$/.exec(`${given}`) ?? [];
  if (sign) {
    const fixed = Number(`${sign}1`) * (Number(hours) * 3600 + Number(minutes) * 60);
    const names = { [fixed]: fixed === 0 ? "Greenwich Mean Time" : "" };
    return { id: `${fixed < 0 ? "-" : "+"}${hours}:${minutes}`, since: 0, names, fixed };
  }
  const zone = recorded("zone", `${given}`);
  if (!zone) throw new RangeError(`Invalid time zone specified: ${given}`);
  return zone;
}

/**
 * The zone's offset at `time`, in seconds ahead of UTC.
 * @type {(zone: TimeZone, time: number) => number}
 */
function offsetAt({ id, fixed }, time) {
  const offset = fixed ?? native.offsetAt(id, time);
  if (offset === undefined)
    throw unsupported(`The time zone "${id}" at ${new Date(time).toJSON()}`);
  return offset;
}

/**
 * @param {TimeZone} zone
 * @param {{ time: number, offset: number, year: number }} moment
 * @param {string} width
 * @param {string} locale
 */
function zoneName(zone, { time, offset, year }, width, locale) {
  /** @type {ZoneNames} */
  const { short, long, offsets } = recorded("zone-names", locale);
  const refusal = () => unsupported(`The ${width} name of the time zone "${zone.id}" in ${year}`);
  if (width === "short" || width === "long") {
    const american = time < zone.since ? undefined : zone.names[offset];
    const names = width === "short" ? short : long;
    if (!names) throw unsupported(`The long name of a time zone in the locale "${locale}"`);
    if (american === undefined) throw refusal();
    const name = names[`${zone.id}:${american}`] ?? names[american] ?? (names === long && american);
    if (name) return name;
  }
  if (offset % 60 !== 0) throw refusal();
  const minutes = Math.abs(offset) / 60;
  const [h, m] = [Math.floor(minutes / 60), minutes % 60];
  const like = Math.sign(offset) * (m === 0 ? 300 : 330);
  const pattern = offsets[width.replace("Offset", "")][OFFSETS.indexOf(like)];
  return pattern.replace("%h", `${h}`).replace("%H", pad(h)).replace("%M", pad(m));
}

module.exports = { offsetAt, pad, timeZone, zoneName };
