type Authority = "username" | "password" | "host" | "hostname" | "port";
export type Part = "href" | "origin" | "protocol" | Authority | "pathname" | "search" | "hash";
export type Parts = Record<Part, string>;

export function parse(input: string, base: string | undefined): Parts | undefined;
export function change(href: string, part: Part, value: string): Parts | undefined;
export function parseForm(form: string): [string, string][];
export function encodeForm(text: string): string;
