// An array that is read from Rust a page at a time, so that looking at the end of a long history
// does not copy all of it. The built-in engine gives `messages` in this form.

const { native } = import.meta;

native.paged = (length, pageSize, read) => {
  /** @type {unknown[]} */
  const items = [];
  items.length = length;
  /**
   * Pages are counted from the end.
   * @type {Set<number>}
   */
  const filled = new Set();

  /** @param {number} index */
  function fill(index) {
    const page = Math.floor((length - 1 - index) / pageSize);
    if (!(index >= 0 && index < length) || filled.has(page)) return;
    const end = length - page * pageSize;
    const start = Math.max(0, end - pageSize);
    read(start, end).forEach((item, offset) => (items[start + offset] = item));
    filled.add(page);
  }

  /** @type {(act: Function) => (...values: any[]) => any} */
  const onOne = (act) => (_, key) => {
    if (typeof key === "string") fill(Number(key));
    return act(items, key);
  };
  /** @type {typeof onOne} */
  const onAll = (act) => (_, key, value) => {
    for (let index = length - 1; index >= 0 && filled.size * pageSize < length; index -= pageSize) fill(index);
    return act(items, key, value);
  };
  return new Proxy(items, {
    get: onOne(Reflect.get),
    has: onOne(Reflect.has),
    getOwnPropertyDescriptor: onOne(Reflect.getOwnPropertyDescriptor),
    set: onAll(Reflect.set),
    defineProperty: onAll(Reflect.defineProperty),
    deleteProperty: onAll(Reflect.deleteProperty),
    ownKeys: onAll(Reflect.ownKeys),
    preventExtensions: onAll(Reflect.preventExtensions),
  });
};
