/** The engine's own `performance.now`, which no observer hears of. */
export function now(): number;
