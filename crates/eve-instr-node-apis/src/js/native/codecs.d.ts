/** Decodes one chunk. Returns `undefined` for malformed bytes, if the decoder was made with `fatal`. */
export type Decode = (chunk: Uint8Array, last: boolean) => string | undefined;

export function encodeUtf8(text: string): Bytes;
export function decodeUtf8(bytes: Uint8Array): string;
export function find(bytes: Uint8Array, sought: Uint8Array): number | undefined;
export function findLast(bytes: Uint8Array, sought: Uint8Array): number | undefined;
export function encodingName(label: string): string | undefined;
export function decoder(label: string, fatal: boolean, keepBom: boolean): Decode | undefined;
