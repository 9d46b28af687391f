export interface Reply {
  status: number;
  statusText: string;
  headers: [string, string][];
  /** The next chunk of the body, or `undefined` at its end. */
  read(): Task<Bytes | undefined>;
}

export function send(
  head: { method: string; url: string; headers: string[][] },
  body: Uint8Array | undefined,
): Task<Reply>;
