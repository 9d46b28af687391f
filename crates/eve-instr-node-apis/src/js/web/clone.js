const { unsupported, unsupportedOption } = require("../errors");

const ERRORS = [EvalError, RangeError, ReferenceError, SyntaxError, TypeError, URIError];
const BOXES = [Boolean, Number, String, BigInt];
const UNCLONEABLE =
  /^(Promise|Weak\w+|Symbol|\w*Generator|.+ Iterator|URL|URLSearchParams|Headers|Request|Response|FormData)$/;

const refusal = (/** @type {string} */ what) =>
  new DOMException(`${what} could not be cloned.`, "DataCloneError");

/**
 * A copy of a leaf value, or an empty container of the same type as `value`.
 * @type {(value: any, copy: (value: unknown) => any) => any}
 */
function shell(value, copy) {
  const tag = `${value[Symbol.toStringTag]}`;
  if (UNCLONEABLE.test(tag)) throw refusal(`#<${tag}>`);
  if (["Blob", "File", "DOMException", "SharedArrayBuffer"].includes(tag))
    throw unsupported(`Cloning a ${tag}`);
  if (Array.isArray(value)) return Object.assign([], { length: value.length });
  if (value instanceof Date) return new Date(value.getTime());
  if (value instanceof RegExp) return new RegExp(value.source, value.flags);
  if (value instanceof Map) return new Map();
  if (value instanceof Set) return new Set();
  if (value instanceof ArrayBuffer) return value.slice();
  if (BOXES.some((Box) => value instanceof Box)) return Object(value.valueOf());
  if (ArrayBuffer.isView(value)) {
    const View = Reflect.get(globalThis, tag);
    return new View(
      copy(value.buffer),
      value.byteOffset,
      value.byteLength / (View.BYTES_PER_ELEMENT ?? 1),
    );
  }
  if (!(value instanceof Error)) return {};
  const Kind = ERRORS.find(({ name }) => name === value.name) ?? Error;
  return Object.defineProperty(new Kind(value.message), "stack", {
    value: value.stack,
    writable: true,
  });
}

/** @type {(root: unknown, options?: { transfer?: unknown[] }) => unknown} */
function structuredClone(root, options) {
  if (options?.transfer?.length) throw unsupportedOption("structuredClone", "transfer");
  const copies = new Map();

  /** @type {(value: any) => any} */
  function copy(value) {
    if (typeof value === "function" || typeof value === "symbol") throw refusal(String(value));
    if (typeof value !== "object" || value === null) return value;
    if (copies.has(value)) return copies.get(value);
    const made = shell(value, copy);
    copies.set(value, made);
    /** @type {(key: string, enumerable: boolean) => unknown} */
    const carry = (key, enumerable) =>
      Object.defineProperty(made, key, {
        value: copy(value[key]),
        enumerable,
        writable: true,
        configurable: true,
      });
    if (made instanceof Map) for (const [key, item] of value) made.set(copy(key), copy(item));
    else if (made instanceof Set) for (const item of value) made.add(copy(item));
    else if (made instanceof Error && Object.hasOwn(value, "cause")) carry("cause", false);
    else if (Array.isArray(made) || made.constructor === Object)
      for (const key of Object.keys(value)) carry(key, true);
    return made;
  }

  return copy(root);
}

module.exports = { structuredClone };
