// The ordered list of names and values behind `URLSearchParams` and `FormData`.

/** @typedef {any} Value A string, or in a form also a file. */

class Pairs {
  #list;
  #convert;
  #changed;

  /**
   * @param {[string, Value][]} list The live list, which the subclass may change too.
   * @param {(value: unknown, filename?: string) => Value} convert
   */
  constructor(list, convert, changed = () => {}) {
    this.#list = list;
    this.#convert = convert;
    this.#changed = changed;
  }

  /** @type {(name: unknown, value?: unknown) => (pair: [string, Value]) => boolean} */
  #matcher(name, value) {
    const key = `${name}`.toWellFormed();
    const wanted = value === undefined ? undefined : this.#convert(value);
    return (pair) => pair[0] === key && (wanted === undefined || pair[1] === wanted);
  }

  /** @param {(pair: [string, Value], index: number) => boolean} unwanted */
  #remove(unwanted) {
    const kept = this.#list.filter((pair, index) => !unwanted(pair, index));
    this.#list.length = 0;
    for (const pair of kept) this.#list.push(pair);
    this.#changed();
  }

  /** @type {(name: unknown, value: unknown, filename?: string) => void} */
  append(name, value, filename) {
    this.#list.push([`${name}`.toWellFormed(), this.#convert(value, filename)]);
    this.#changed();
  }

  /** @type {(name: unknown, value: unknown, filename?: string) => void} */
  set(name, value, filename) {
    const matches = this.#matcher(name);
    const first = this.#list.findIndex(matches);
    if (first < 0) return this.append(name, value, filename);
    this.#list[first][1] = this.#convert(value, filename);
    this.#remove((pair, index) => index > first && matches(pair));
  }

  /** @type {(name: unknown, value?: unknown) => void} */
  delete(name, value) {
    this.#remove(this.#matcher(name, value));
  }

  /** @type {(name: unknown, value?: unknown) => boolean} */
  has(name, value) {
    return this.#list.some(this.#matcher(name, value));
  }

  /** @param {unknown} name */
  get(name) {
    return this.#list.find(this.#matcher(name))?.[1] ?? null;
  }

  /** @param {unknown} name */
  getAll(name) {
    return this.#list.filter(this.#matcher(name)).map(([, value]) => value);
  }

  /** @returns {Generator<[string, Value]>} */
  *[Symbol.iterator]() {
    for (const [name, value] of this.#list) yield [name, value];
  }
}

/**
 * Adds the iteration methods, such as `keys` and `forEach`, to a class that iterates over pairs.
 * @param {{ prototype: Iterable<[string, unknown]> }} Class
 */
function addIteration({ prototype }) {
  /** @type {Record<string, Function> & ThisType<Iterable<[string, unknown]>>} */
  const methods = {
    entries: prototype[Symbol.iterator],
    *keys() {
      for (const [name] of this) yield name;
    },
    *values() {
      for (const [, value] of this) yield value;
    },
    forEach(/** @type {Callback} */ visit, /** @type {unknown} */ self) {
      for (const [name, value] of this) visit.call(self, value, name, this);
    },
  };
  Object.assign(prototype, methods);
}

/**
 * The pairs in a list of pairs or a record.
 * @param {object} init
 * @returns {unknown[][]}
 */
function toPairs(init) {
  if (!(Symbol.iterator in init)) return Object.entries(init);
  return Array.from(/** @type {Iterable<Iterable<unknown>>} */ (init), (entry) => {
    const pair = typeof entry === "object" ? [...entry] : [];
    if (pair.length !== 2) throw new TypeError("Each pair must be an iterable [name, value] tuple");
    return pair;
  });
}

addIteration(Pairs);

module.exports = { Pairs, addIteration, toPairs };
