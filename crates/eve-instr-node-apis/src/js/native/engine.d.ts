// The globals that QuickJS defines beyond ECMAScript, and the types that all the Rust bindings share.

declare class DOMException extends Error {
  constructor(message?: string, name?: string);
}
declare function queueMicrotask(callback: () => void): void;
declare function atob(text: string): string;
declare function btoa(text: string): string;
declare const performance: { now(): number };

/** Work in the background. Once it is cancelled, its promise never settles. */
interface Task<T> {
  promise: Promise<T>;
  cancel(): void;
}

type Bytes = Uint8Array<ArrayBuffer>;
type Callback = (...values: any[]) => unknown;
