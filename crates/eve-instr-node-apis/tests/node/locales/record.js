// Writes `src/locales.txt`. Run it with Node 24, and then `../record.js`.
const fs = require("node:fs");
const path = require("node:path");
const { dateLayouts } = require("./dates");
const { CURRENCIES, numberLayouts } = require("./numbers");
const { aliases, sample, zoneNames } = require("./zones");

const LOCALES = `cs cs-CZ da da-DK de de-AT de-CH de-DE en en-AU en-CA en-GB en-IE en-IN en-NZ en-SG
  en-US en-ZA es es-AR es-CL es-CO es-ES es-MX es-US fi fi-FI fr fr-CA fr-FR hi hi-IN id id-ID it
  it-IT ja ja-JP ko ko-KR nb nb-NO nl nl-NL pl pl-PL pt pt-BR pt-PT ru ru-RU sv sv-SE tr tr-TR uk
  uk-UA zh zh-CN`.split(/\s+/);

/**
 * The lines of one section of `locales.txt`. Keys with the same value share a line.
 * @type {(name: string, keys: string[], answer: (key: string) => unknown) => string[]}
 */
const section = (name, keys, answer) =>
  Array.from(
    Map.groupBy(keys, (key) => JSON.stringify(answer(key))),
    ([json, sharers]) => `${name} ${sharers.join(" ")}: ${json}\n`,
  );

/** @param {string} tag */
function collation(tag) {
  const { collation, caseFirst } = new Intl.Collator(tag).resolvedOptions();
  return { collation, caseFirst };
}

/** @param {string} tag */
const resolved = (tag) => ({
  format: new Intl.DateTimeFormat(tag).resolvedOptions().locale,
  collator: new Intl.Collator(tag).resolvedOptions().locale,
});

/** @param {string} currency */
const currencyDigits = (currency) =>
  new Intl.NumberFormat("en", { style: "currency", currency }).resolvedOptions()
    .maximumFractionDigits;

if (!process.version.startsWith("v24.")) throw new Error("Run this with Node 24");
const zones = aliases().map(sample);
const lines = [
  ...section("resolved", LOCALES, resolved),
  ...section("collation", LOCALES, collation),
  ...section("currency-digits", CURRENCIES, currencyDigits),
  ...section("numbers", LOCALES, numberLayouts),
  ...section("dates", LOCALES, dateLayouts),
  ...zones.flatMap(({ id, since, names, spellings }) =>
    section("zone", spellings, () => ({ id, since, names })),
  ),
  ...section("zone-names", LOCALES, (locale) => zoneNames(locale, zones)),
  ...section("values", ["currency", "timeZone"], (key) => Intl.supportedValuesOf(Object(key))),
];
fs.writeFileSync(path.join(__dirname, "../../../src/locales.txt"), lines.join(""));
