// Shows values as Node's `util.inspect` and `util.format` do.
const { INSPECT, refuseOptions, unsupportedOption } = require("../errors");

/**
 * @typedef {object} Options
 * @property {number | null} [depth]
 * @property {number} [breakLength]
 * @property {number | null} [maxArrayLength]
 * @property {boolean | number} [compact]
 */

/** @type {Record<string, string>} */
const ESCAPES = { "\n": "\\n", "\t": "\\t", "\r": "\\r", "\b": "\\b", "\f": "\\f", "\\": "\\\\" };

/** @param {string} text */
function quote(text) {
  const mark = ["'", '"', "`"].find((candidate) => !text.includes(candidate)) ?? "'";
  const escaped = text.replace(/[\p{Cc}\\]/gu, (character) => {
    const hex = character.charCodeAt(0).toString(16).toUpperCase().padStart(2, "0");
    return ESCAPES[character] ?? `\\x${hex}`;
  });
  return mark + escaped.replaceAll(mark, `\\${mark}`) + mark;
}

/** @param {unknown} value */
function primitive(value) {
  if (typeof value === "string") return quote(value);
  if (typeof value === "bigint") return `${value}n`;
  return Object.is(value, -0) ? "-0" : String(value);
}

/** @param {PropertyKey} key */
const keyText = (key) =>
  typeof key === "string" && !/^[A-Za-z_]\w*$/.test(key) ? quote(key) : String(key);

/** @type {(count: number, noun: string) => string} */
const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

/**
 * The text that starts a function, a date or the like, or `undefined` for a container.
 * @type {(value: object, name: string) => string | undefined}
 */
function leaf(value, name) {
  if (typeof value === "function") {
    const isClass = Function.prototype.toString.call(value).startsWith("class");
    const parent = Object.getPrototypeOf(value)?.name;
    if (isClass)
      return `[class ${value.name || "(anonymous)"}${parent ? ` extends ${parent}` : ""}]`;
    return `[${name}${value.name ? `: ${value.name}` : " (anonymous)"}]`;
  }
  if (value instanceof Date)
    return Number.isNaN(value.getTime()) ? "Invalid Date" : value.toISOString();
  if (value instanceof RegExp) return String(value);
  // Node's `stack` starts with the error's message and QuickJS's does not, so prepend the message.
  if (value instanceof Error)
    return `${Error.prototype.toString.call(value)}\n${value.stack ?? ""}`.trimEnd();
  const boxed = [Number, String, Boolean].some((Box) => value instanceof Box);
  return boxed ? `[${name}: ${primitive(value.valueOf())}]` : undefined;
}

/**
 * Lays many short items out in columns, as Node does.
 * @type {(items: string[], extra: number, numeric: boolean, indent: number, width: number) => string[]}
 */
function inColumns(items, extra, numeric, indent, width) {
  const cells = items.slice(0, items.length - extra);
  const total = cells.reduce((sum, cell) => sum + cell.length + 2, 0);
  const widest = cells.reduce((most, cell) => Math.max(most, cell.length + 2), 0);
  if (widest * 3 + indent >= width || (total / widest <= 5 && widest > 8)) return items;
  const biased = Math.max(widest - 3 - Math.sqrt(widest - total / items.length), 1);
  const square = Math.round(Math.sqrt(2.5 * biased * cells.length) / biased);
  const columns = Math.min(square, Math.floor((width - indent) / widest), 12);
  if (columns <= 1) return items;
  const widths = Array.from({ length: columns }, () => 0);
  cells.forEach(
    (cell, index) => (widths[index % columns] = Math.max(widths[index % columns], cell.length)),
  );
  const rows = [];
  for (let start = 0; start < cells.length; start += columns) {
    const row = cells.slice(start, start + columns).map((cell, column, { length }) => {
      if (column === length - 1) return numeric ? cell.padStart(widths[column]) : cell;
      return numeric
        ? `${cell.padStart(widths[column])}, `
        : `${cell}, `.padEnd(widths[column] + 2);
    });
    rows.push(row.join(""));
  }
  return [...rows, ...items.slice(cells.length)];
}

class Printer {
  /** @type {object[]} */
  #open = [];
  /** @type {object[]} */
  #circular = [];
  #lastLevel = 0;
  #options;

  /** @param {Options} options */
  constructor({ depth = 2, breakLength = 80, maxArrayLength = 100, compact = 3 }) {
    this.#options = {
      depth: depth ?? Infinity,
      breakLength,
      maxArrayLength: maxArrayLength ?? Infinity,
      compact,
    };
  }

  /** @type {(value: any) => string} */
  show(value) {
    const level = this.#open.length;
    const { depth, breakLength } = this.#options;
    if (typeof value === "string" && value.length > Math.max(16, breakLength - level * 2 - 4)) {
      return value
        .split(/(?<=\n)/)
        .map(quote)
        .join(` +\n${"  ".repeat(level + 1)}`);
    }
    if (Object(value) !== value) return primitive(value);
    if (typeof value[INSPECT] === "function" && value.constructor?.prototype !== value) {
      const custom = value[INSPECT](depth - level, this.#options, inspect);
      if (typeof custom === "string") return custom.replaceAll("\n", `\n${"  ".repeat(level)}`);
      if (custom !== value) return this.show(custom);
    }
    if (this.#open.includes(value)) {
      if (!this.#circular.includes(value)) this.#circular.push(value);
      return `[Circular *${this.#circular.indexOf(value) + 1}]`;
    }
    const text = this.#object(value, level);
    const reference = this.#circular.indexOf(value) + 1;
    return reference ? `<ref *${reference}> ${text}` : text;
  }

  /** @type {(value: any, level: number) => string} */
  #object(value, level) {
    const name = Object.getPrototypeOf(value)?.constructor?.name ?? "[Object: null prototype]";
    /** @type {boolean} */
    const isList = Array.isArray(value) || (ArrayBuffer.isView(value) && "length" in value);
    const size = isList
      ? value.length
      : value instanceof Map || value instanceof Set
        ? value.size
        : undefined;
    const keys = Reflect.ownKeys(value).filter(
      (key) =>
        !((isList || value instanceof String) && /^\d+$/.test(String(key))) &&
        (Object.prototype.propertyIsEnumerable.call(value, key) ||
          (key === "cause" && value instanceof Error)),
    );
    const base = leaf(value, name)?.replaceAll("\n", `\n${"  ".repeat(level)}`);
    if (base !== undefined && keys.length === 0) return base;
    const label = base ?? (size === undefined ? name : `${name}(${size})`);
    const start = (name === "Object" || name === "Array" ? "" : `${label} `) + (isList ? "[" : "{");
    const end = isList ? "]" : "}";
    if (keys.length === 0 && !size) return start + end;
    if (level > this.#options.depth) return name.startsWith("[") ? name : `[${name}]`;

    this.#open.push(value);
    this.#lastLevel = level;
    const items = [
      ...(size ? this.#items(value, size) : []),
      ...keys.map((key) => this.#property(value, key)),
    ];
    this.#open.pop();

    const { breakLength, compact, maxArrayLength } = this.#options;
    const tabular = isList && items.length > 6 && compact !== false;
    const numeric =
      tabular &&
      value.every((/** @type {unknown} */ item) => ["number", "bigint"].includes(typeof item));
    const rows = tabular
      ? inColumns(items, Number(size > maxArrayLength), numeric, level * 2, breakLength)
      : items;
    const line = `${start} ${rows.join(", ")} ${end}`;
    const width = items.reduce((sum, item) => sum + item.length + 2, start.length + level * 2 + 10);
    const shallow = this.#lastLevel - level < Number(compact);
    if (shallow && rows === items && width <= breakLength && !line.includes("\n")) return line;
    const margin = `\n${"  ".repeat(level)}`;
    return `${start}${margin}  ${rows.join(`,${margin}  `)}${margin}${end}`;
  }

  /** @type {(container: any, size: number) => string[]} */
  #items(container, size) {
    const items = [];
    let [seen, holes] = [0, 0];
    const closeHoles = () => {
      if (holes > 0) items.push(`<${counted(holes, "empty item")}>`);
      holes = 0;
    };
    for (const item of container) {
      if (items.length >= this.#options.maxArrayLength) break;
      if (Array.isArray(container) && !(seen in container)) {
        holes++;
      } else {
        closeHoles();
        items.push(
          container instanceof Map
            ? `${this.show(item[0])} => ${this.show(item[1])}`
            : this.show(item),
        );
      }
      seen++;
    }
    closeHoles();
    return seen < size ? [...items, `... ${counted(size - seen, "more item")}`] : items;
  }

  /** @type {(owner: object, key: PropertyKey) => string} */
  #property(owner, key) {
    const { value, get, set, enumerable } = Object.getOwnPropertyDescriptor(owner, key) ?? {};
    const accessors = [get && "Getter", set && "Setter"].filter(Boolean).join("/");
    return `${enumerable ? keyText(key) : `[${String(key)}]`}: ${accessors ? `[${accessors}]` : this.show(value)}`;
  }
}

/** @type {(value: unknown, options?: Options | boolean, depth?: number | null) => string} */
function inspect(value, options, depth) {
  const given = typeof options === "object" ? { ...options } : { showHidden: options, depth };
  refuseOptions("util.inspect", given, [
    "showHidden",
    "showProxy",
    "sorted",
    "getters",
    "numericSeparator",
    "maxStringLength",
  ]);
  if (Object(given).compact === true) throw unsupportedOption("util.inspect", "compact");
  return new Printer(given).show(value);
}

/** @type {(convert: (value: any) => number) => (value: unknown) => string} */
const asNumber = (convert) => (value) =>
  primitive(typeof value === "bigint" ? value : typeof value === "symbol" ? NaN : convert(value));

/** @type {Record<string, (value: any) => string>} */
const PLACEHOLDERS = {
  s(value) {
    if (typeof value !== "object" || value === null)
      return typeof value === "string"
        ? value
        : typeof value === "function"
          ? `${value}`
          : primitive(value);
    const builtIn = !value.toString || /\[native code\]/.test(`${value.toString}`);
    return builtIn ? inspect(value, { depth: 0 }) : `${value}`;
  },
  d: asNumber(Number),
  i: asNumber(parseInt),
  f: asNumber(parseFloat),
  j: (value) => `${JSON.stringify(value)}`,
  o: (value) => inspect(value, { depth: 4 }),
  O: (value) => inspect(value),
  c: () => "",
};

/** @param {unknown[]} values */
function format(...values) {
  const [template, ...rest] = values;
  const show = (/** @type {unknown} */ value) =>
    typeof value === "string" ? value : inspect(value);
  if (typeof template !== "string" || rest.length === 0) return values.map(show).join(" ");
  const filled = template.replace(/%([sdifjoOc%])/g, (whole, letter) => {
    if (letter === "%") return letter;
    return rest.length > 0 ? PLACEHOLDERS[letter](rest.shift()) : whole;
  });
  return [filled, ...rest.map(show)].join(" ");
}

module.exports = { format, inspect: Object.assign(inspect, { custom: INSPECT }) };
