export interface ClientOptions {
  /** The agent's project. The default is the current folder. */
  cwd?: string;
  /** Options for `eve-instr chat --json`, such as `["--manifest", "agent.json"]`. */
  args?: string[];
  /** Variables to set beside those of this process. */
  env?: Record<string, string | undefined>;
}

/** Sends requests to one `eve-instr` process, which the first call starts. */
export class Client {
  constructor(options?: ClientOptions);
  /** Runs a turn. */
  send(input: Input): Call<Reply | Parked>;
  /** Runs the calls that wait for approval, and carries the turn on. */
  approve(decision: Decision & { accept_changed?: boolean }): Call<Reply | Parked>;
  /** Refuses the calls that wait for approval. `note` tells the model why. */
  deny(decision: Decision & { note?: string }): Call<Reply | Parked>;
  /** Gives the result of a tool that runs elsewhere. */
  answer(result: Turn & { call: string; result: string; is_error?: boolean }): Call<Reply | Parked>;
  /** Carries on a turn that was interrupted or failed part-way. */
  resume(target: Turn): Call<Reply | Parked>;
  /** Gives the prompt that `send` would make, and stores nothing. */
  preview(input: Input): Call<Preview>;
  /** Cancels the session's open turn, whether it is parked or runs in any process. */
  cancel(target: Target): Call<Done & { cancelled: boolean }>;
  /** Empties the model's history. */
  clear(target: Target): Call<Done>;
  /** Replaces all finished turns with a summary. */
  compact(target: Turn): Call<Done>;
  /** Refuses new calls, waits for the others, and ends the process. */
  close(): Promise<void>;
}

/** A request under way. Await it for its last event, or iterate over it for all of them. Both throw if it fails. */
export interface Call<Last> extends Promise<Last>, AsyncIterable<Event> {
  /** Ends the request with an error, unless it finishes first. */
  cancel(): void;
}

/** A request failed, or its process ended. The message is for your log, and not for the user. */
export class RequestError extends Error {
  constructor(event: Failure);
  event: Failure;
}

export interface Target {
  session: string;
  tenant?: string;
}

export interface Turn extends Target {
  /** Values for the agent's code, as `ctx.secrets`. They are never stored. */
  secrets?: Record<string, string>;
}

export interface FromCaller extends Turn {
  caller?: string | null;
  attributes?: Record<string, unknown>;
}

export interface Input extends FromCaller {
  text: string;
  /** Makes the request safe to repeat. */
  delivery_id?: string;
  /** `ctx.channel.kind`. */
  channel?: string;
  /** Images, PDFs and text files. A string is a path on this machine, so never take one from a user. */
  files?: (string | { name: string; base64: string })[];
  /** A JSON Schema that the reply must fit. */
  schema?: object;
}

export interface Decision extends FromCaller {
  /** The id of one call. The default is every call that waits for approval. */
  call?: string;
}

export interface Usage {
  input: number;
  output: number;
  cache_read?: number;
  cache_write?: number;
}

export interface ToolCall {
  id: string;
  name: string;
  /** JSON text, as the model wrote it. */
  arguments: string;
}

export interface WaitingCall {
  call: ToolCall;
  waiting_for: "approval" | "result";
}

/** The turn is stored. */
export interface Reply extends Target {
  type: "reply";
  text: string;
  turn: string;
  usage: Usage;
  /** Whether the model stopped at its limit on a reply's length. */
  truncated: boolean;
  /** Whether this is the stored reply to an earlier request with the same `delivery_id`. */
  repeated: boolean;
}

export interface Parked extends Target {
  type: "parked";
  calls: WaitingCall[];
  usage: Usage;
}

/** The fields of `eve-instr preview --json`. It holds the agent's instructions, so it is not for the user. */
export interface Preview extends Target {
  type: "preview";
  model: string;
  tokens: number;
  window: number;
  would_compact: boolean;
  parts: { role: string; content: string; [field: string]: unknown }[];
  [field: string]: unknown;
}

export interface Done extends Target {
  type: "done";
}

export type Progress = Target &
  (
    | { type: "text"; text: string }
    | { type: "tool_call"; call: ToolCall }
    | { type: "tool_result"; call: ToolCall; text: string; is_error: boolean }
    | { type: "usage"; model: string; is_summary: boolean; usage: Usage }
    | { type: "compacted"; messages: number; tokens_before: number; tokens_after: number; usage: Usage }
    | { type: "warning"; message: string }
  );

/** Later releases may add types, so pass over those that you do not know. */
export type Event = Progress | Reply | Parked | Preview | Done;

export interface Failure extends Partial<Target> {
  type: "error";
  message: string;
  /** Whether the request was cancelled. */
  cancelled?: boolean;
  /** The provider's HTTP status. */
  status?: number | null;
  /** What the turn used before it failed. */
  usage?: Usage;
  /** The calls of an earlier turn that is still parked. */
  calls?: WaitingCall[];
}
