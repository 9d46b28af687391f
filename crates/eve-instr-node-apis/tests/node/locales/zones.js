// Finds the time zones that Node knows, and what it calls them.
const fs = require("node:fs");
const { OFFSETS } = require("../../../src/js/intl/layouts");

/** @import { Zone, ZoneNames } from "../../../src/js/intl/layouts" */
/** @typedef {Zone & { spellings: string[], samples: Map<string, number> }} Sampled With a time per name. */

const WEEK = 7 * 24 * 3600 * 1000;

/** @type {(locale: string, timeZone: string, width: any) => (time: number) => string} */
function namer(locale, timeZone, timeZoneName) {
  const format = new Intl.DateTimeFormat(locale, { timeZone, timeZoneName, hour: "numeric" });
  return (time) =>
    `${format.formatToParts(time).find((part) => part.type === "timeZoneName")?.value}`;
}

/** @param {string} timeZone */
const idOf = (timeZone) =>
  new Intl.DateTimeFormat("en-US", { timeZone }).resolvedOptions().timeZone;

/** The names that Node accepts, in groups that it treats alike. */
function aliases() {
  const database = fs.readFileSync("/usr/share/zoneinfo/tzdata.zi", "utf8");
  const names = Array.from(database.matchAll(/^(?:Z|L \S+) (\S+)/gm), ([, name]) => name);
  // ICU's own aliases, which are not in the tz database.
  names.push(
    ..."ACT AET AGT ART AST BET BST CAT CNT CST CTT EAT ECT IET IST JST MIT NET NST PLT PNT PRT PST SST VST".split(
      " ",
    ),
  );
  const all = new Set([
    ...Intl.supportedValuesOf("timeZone"),
    ...names.filter((name) => name !== "Factory"),
  ]);
  return [
    ...Map.groupBy(all, (name) => idOf(name) + namer("en-US", name, "long")(1.7e12)).values(),
  ];
}

/**
 * Records a zone's name for each offset, stepping back from 2030 until an offset's name changes.
 * @param {string[]} spellings
 * @returns {Sampled}
 */
function sample(spellings) {
  const [timeZone] = spellings;
  const [nameAt, offsetAt] = ["long", "longOffset"].map((timeZoneName) => {
    const format = new Intl.DateTimeFormat("en-US", Object({ timeZone, timeZoneName }));
    return (/** @type {number} */ time) => format.format(time).split(", ")[1];
  });
  /** @type {Sampled} */
  const zone = { id: idOf(timeZone), spellings, since: 0, names: {}, samples: new Map() };
  for (let time = Date.UTC(2030, 0); time > 0; time -= WEEK) {
    const [written, long] = [offsetAt(time), nameAt(time)];
    const [hours, minutes, seconds = 0] = written.slice(4).split(":").map(Number);
    const offset = Number(`${written[3]}1`) * (hours * 3600 + minutes * 60 + seconds);
    const name = long === written ? "" : long;
    if ((zone.names[offset] ??= name) !== name) {
      return { ...zone, since: time + WEEK };
    }
    if (!zone.samples.has(name)) zone.samples.set(name, time);
  }
  return zone;
}

/** @type {(locale: string, zones: Sampled[], width: string) => Record<string, string>} */
function namesIn(locale, zones, width) {
  const found = zones.flatMap(({ id, spellings, samples }) => {
    const [nameAt, offsetAt] = [width, `${width}Offset`].map((form) =>
      namer(locale, spellings[0], form),
    );
    return Array.from(samples, ([american, time]) => {
      return { id, american, name: nameAt(time) === offsetAt(time) ? "" : nameAt(time) };
    });
  });
  /** @type {Record<string, string>} */
  const names = {};
  for (const [american, group] of Map.groupBy(found, (entry) => entry.american)) {
    const [[usual]] = [...Map.groupBy(group, (entry) => entry.name)].sort(
      ([, a], [, b]) => b.length - a.length,
    );
    if (usual !== (width === "long" ? american : "")) names[american] = usual;
    for (const { id, name } of group) if (name !== usual) names[`${id}:${american}`] = name;
  }
  return names;
}

/** @type {(locale: string, zones: Sampled[]) => ZoneNames} */
function zoneNames(locale, zones) {
  const offsets = (/** @type {string} */ width) =>
    OFFSETS.map((minutes) => {
      const id =
        (minutes < 0 ? "-" : "+") + new Date(Math.abs(minutes) * 60_000).toJSON().slice(11, 16);
      const text = namer(locale, id, `${width}Offset`)(0);
      return text.replace("05", "%H").replace("5", "%h").replace("30", "%M");
    });
  return {
    offsets: { short: offsets("short"), long: offsets("long") },
    short: namesIn(locale, zones, "short"),
    // Long names are recorded only for English: elsewhere they would outweigh the locale's other data.
    long: locale.startsWith("en") ? namesIn(locale, zones, "long") : undefined,
  };
}

module.exports = { aliases, sample, zoneNames };
