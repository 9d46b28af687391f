/** The JSON that `locales.txt` has for `section` and `key`. The key is case-insensitive. */
export function recorded(section: string, key: string): string | undefined;
export function canonicalTag(tag: string): string | undefined;
export function collator(locale: string, options: object): (left: string, right: string) => number;
export function zoneName(value: string): string | undefined;
/** The zone's offset at `time`, in seconds ahead of UTC. */
export function offsetAt(zone: string, time: number): number | undefined;
