export type Kind = "file" | "directory" | "link" | "other";
export type Metadata = { kind: Kind } & Record<"size" | "atime" | "mtime" | "birthtime", number>;
export type Operation =
  | { call: "read" | "stat" | "lstat" | "scandir" | "realpath" | "readlink" | "unlink" | "rmdir" }
  | { call: "write"; append: boolean; exclusive: boolean; mode: number }
  | { call: "access" | "mkdir"; mode: number }
  | { call: "rename"; to: string };

export function run(path: string, operation: Operation, data: Uint8Array): unknown;
export function start(path: string, operation: Operation, data: Uint8Array): Task<unknown>;
export function sizeRead(path: string): void;
