/** The engine's own `performance.now`, which is not reported to a build as a read of the clock. */
export function now(): number;
