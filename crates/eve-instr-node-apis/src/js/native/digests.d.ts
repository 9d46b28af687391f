export function random(length: number): Bytes;
/** Returns `undefined` for an unknown algorithm, as `sign` does. */
export function hash(algorithm: string, data: Uint8Array): Bytes | undefined;
export function sign(algorithm: string, key: Uint8Array, data: Uint8Array): Bytes | undefined;
