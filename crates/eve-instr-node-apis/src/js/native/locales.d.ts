/** The JSON on that line of `locales.txt`. Keys are found in any letter case. */
export function recorded(section: string, key: string): string | undefined;
export function canonicalTag(tag: string): string | undefined;
export function collator(locale: string, options: object): (left: string, right: string) => number;
export function systemZone(): string | undefined;
/** In seconds ahead of UTC. */
export function offsetAt(zone: string, time: number): number | undefined;
