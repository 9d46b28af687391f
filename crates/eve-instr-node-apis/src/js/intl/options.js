// The two arguments that all of Intl takes: locales and options.
const native = require("../native/locales");
const system = require("../native/system");
const { unsupported } = require("../errors");

/**
 * @typedef {string | Iterable<string> | undefined} Locales
 * @typedef {Record<string, any>} Options
 * @typedef {{ type: string, value: string }} Part
 */

/** @type {Map<string, any>} */
const records = new Map();

/**
 * The parsed and cached record in `locales.txt` for a section and key, if there is one.
 * @type {(section: string, key: string) => any}
 */
function recorded(section, key) {
  const line = `${section} ${key}`;
  const record = records.get(line) ?? JSON.parse(native.recorded(section, key) ?? "null");
  if (record !== null) records.set(line, record);
  return record ?? undefined;
}

/** @param {Locales} locales */
function getCanonicalLocales(locales = []) {
  const tags = (typeof locales === "string" ? [locales] : Array.from(locales)).map((given) => {
    const tag = native.canonicalTag(`${given}`);
    if (tag === undefined) throw new RangeError("Incorrect locale information provided");
    return tag;
  });
  return [...new Set(tags)];
}

function environmentLocale() {
  const setting = ["LC_ALL", "LC_MESSAGES", "LANG"].map((name) => system.variable(name));
  const [name] = (setting.find(Boolean) ?? "C").split(/[.@]/);
  return (name !== "POSIX" && native.canonicalTag(name.replace("_", "-"))) || "en-US";
}

/**
 * The first of `locales`, or else the environment's locale. Code that names no locale must work on
 * any machine, so an environment's locale with no recorded layouts falls back to English.
 * @param {Locales} locales
 */
function requestedLocale(locales) {
  const [first] = getCanonicalLocales(locales);
  if (first !== undefined) return first;
  const locale = environmentLocale();
  return recorded("resolved", locale) === undefined ? "en-US" : locale;
}

/** @type {(owner: string, section: string, locale: string) => any} */
function localeData(owner, section, locale) {
  const data = recorded(section, locale);
  if (data === undefined) throw unsupported(`The locale "${locale}" of ${owner}`);
  return data;
}

/** Reads options as ECMA-402 does. */
class OptionReader {
  /**
   * @param {string} owner
   * @param {Options | undefined} options
   */
  constructor(owner, options = {}) {
    if (options === null) throw new TypeError(`${owner} called on null or undefined`);
    this.owner = owner;
    this.options = options;
    this.choice("localeMatcher", ["lookup", "best fit"]);
  }

  /** @type {(name: string, value: unknown) => Error} */
  refusal(name, value) {
    return unsupported(`The option ${name}: ${JSON.stringify(value)} of ${this.owner}`);
  }

  /**
   * @param {string} name
   * @param {unknown[]} provided
   * @param {string[]} [refused] Values that Node accepts but this engine does not support.
   */
  choice(name, provided, refused = []) {
    if (this.options[name] === undefined) return undefined;
    const value = `${this.options[name]}`;
    if (provided.includes(value)) return value;
    if (refused.includes(value)) throw this.refusal(name, value);
    throw new RangeError(`Value ${value} out of range for ${this.owner} options property ${name}`);
  }

  /**
   * Throws "unsupported" if an option is set to anything but its entry in `values`.
   * @param {Options} values
   */
  only(values) {
    for (const [name, provided] of Object.entries(values)) {
      const value = this.options[name];
      if (value !== undefined && value !== provided) throw this.refusal(name, value);
    }
  }

  /** @param {string} name */
  flag(name) {
    return this.options[name] === undefined ? undefined : Boolean(this.options[name]);
  }

  /** @type {(name: string, least: number, most: number) => number | undefined} */
  count(name, least, most) {
    if (this.options[name] === undefined) return undefined;
    const value = +this.options[name];
    if (value >= least && value <= most) return Math.floor(value);
    throw new RangeError(`${name} value is out of range.`);
  }
}

/** @param {Options} options */
const withoutUnset = (options) =>
  Object.fromEntries(Object.entries(options).filter(([, value]) => value !== undefined));

/** @param {Part[]} parts */
const joined = (parts) => parts.map((part) => part.value).join("");

module.exports = {
  OptionReader,
  environmentLocale,
  getCanonicalLocales,
  joined,
  localeData,
  recorded,
  requestedLocale,
  withoutUnset,
};
