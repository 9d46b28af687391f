// Fixes the clock, random values and `fetch` for a test. An instance that has pins (engine/pins.rs)
// runs this before any of the agent's code.

import { ask } from "./host.js";
import { useZone } from "./zone.js";

const { native } = import.meta;
/** @type {{ seed: number, isLive: boolean }} */
const pins = ask({ kind: "Pins" });
export const { isLive } = pins;

Date.now = () => ask({ kind: "PinnedTime" });
useZone(() => 0, " (Coordinated Universal Time)");

let counter = pins.seed;

/** The next 32 bits: a counter, mixed by the last step of MurmurHash3. */
function draw() {
  counter = (counter + 0x9e3779b9) | 0;
  let bits = Math.imul(counter ^ (counter >>> 16), 0x85ebca6b);
  bits = Math.imul(bits ^ (bits >>> 13), 0xc2b2ae35);
  return (bits ^ (bits >>> 16)) >>> 0;
}

Math.random = () => (draw() * 2 ** 21 + (draw() >>> 11)) / 2 ** 53;

/** @type {<T extends ArrayBufferView | ArrayBuffer>(target: T, offset?: number, size?: number) => T} */
function fill(target, offset = 0, size) {
  const width = Object(target).BYTES_PER_ELEMENT ?? 1;
  const bytes = ArrayBuffer.isView(target)
    ? new Uint8Array(target.buffer, target.byteOffset, target.byteLength)
    : new Uint8Array(target);
  const end = size === undefined ? bytes.length : (offset + size) * width;
  for (let index = offset * width; index < end; index++) bytes[index] = draw();
  return target;
}

function randomUUID() {
  const digit = (/** @type {string} */ mark) => (mark === "x" ? draw() % 16 : 8 + (draw() % 4));
  return "xxxxxxxx-xxxx-4xxx-yxxx-xxxxxxxxxxxx".replace(/[xy]/g, (mark) => digit(mark).toString(16));
}

/**
 * Wraps the engine's function `real`: calls it, then returns `seeded(result, ...values)`. A callback is not
 * passed to `real`, since Node would then generate the values and call back from its thread pool.
 * @type {(real: unknown, seeded: (result: any, ...values: any[]) => unknown) => (...values: unknown[]) => unknown}
 */
const checked =
  (real, seeded) =>
  (...values) => {
    const done = typeof values.at(-1) === "function" ? /** @type {Function} */ (values.pop()) : undefined;
    const result = seeded(/** @type {Function} */ (real)(...values), ...values);
    return done === undefined ? result : queueMicrotask(() => done(null, result));
  };

const nodeCrypto = /** @type {Fields} */ (native.nodeModule("node:crypto"));
const getRandomValues = checked(crypto.getRandomValues.bind(crypto), (array) => fill(array));
Object.assign(crypto, { getRandomValues, randomUUID });
// Node's own `getRandomValues` is read-only, and calls that of the global `crypto`.
Reflect.set(nodeCrypto, "getRandomValues", getRandomValues);
const randomFill = checked(nodeCrypto.randomFillSync, (target, _, offset, size) => fill(target, offset, size));
Object.assign(nodeCrypto, {
  randomBytes: checked(nodeCrypto.randomBytes, (bytes) => fill(bytes)),
  randomFill,
  randomFillSync: randomFill,
  randomInt: checked(nodeCrypto.randomInt, (_, ...bounds) => {
    const [min, max] = bounds.length > 1 ? bounds : [0, bounds[0]];
    return min + Math.floor(Math.random() * (max - min));
  }),
  randomUUID,
});

const realFetch = fetch;
globalThis.fetch = async (input, init) => {
  const request = new Request(input, init);
  const { method, url } = request;
  // Created before awaiting, so the stack shows the author's call.
  const refusal = new TypeError(`${method} ${ask({ kind: "WithoutQuery", url })} is not pinned`);
  request.signal.throwIfAborted();
  const pinned = ask({ kind: "PinnedFetch", request: { method, url, body: await request.clone().text() } });
  if (pinned === null && isLive) return realFetch(request);
  if (pinned === null) throw refusal;
  const response = new Response(pinned.body || null, pinned);
  return Object.defineProperty(response, "url", { value: url });
};
