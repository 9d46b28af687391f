// Types for the parts of eve that eve-instr provides. Delete this file if you install eve itself.
// Forms that are accepted only so that projects for eve load are left out, so that new code avoids them.

declare module "eve" {
  export type Json = null | boolean | number | string | Json[] | { [name: string]: Json };

  /** An authenticated party. */
  export interface Caller {
    readonly principalId: string;
    readonly principalType: string;
    readonly authenticator: string;
    readonly attributes: Readonly<Record<string, Json | undefined>>;
  }

  export type MessagePart =
    | { type: "text"; text: string }
    | { type: "file"; mediaType: string; filename: string; data: string }
    | { type: "tool-call"; toolCallId: string; toolName: string; input: unknown }
    | {
        type: "tool-result";
        toolCallId: string;
        toolName: string;
        output: { type: "text" | "error-text"; value: string };
      };

  export type Message =
    | { readonly role: "user"; readonly content: string | readonly MessagePart[] }
    | { readonly role: "assistant"; readonly content: string | readonly MessagePart[] }
    | { readonly role: "tool"; readonly content: readonly MessagePart[] };

  /** What a memo's function is given. */
  export interface Occurrence {
    /** The same on every run for this session, definition and key, and in a tool for this call. */
    readonly idempotencyKey: string;
    /** Aborted when the turn is cancelled or ends. */
    readonly abortSignal: AbortSignal;
  }

  /** Saves the JSON result of `compute` under a JSON `key`, for this session and definition. */
  export type Memo = <T>(key: unknown, compute: (call: Occurrence) => T | Promise<T>) => Promise<T>;

  export interface SessionFrame {
    readonly session: {
      readonly id: string;
      /** The tenant that the session belongs to, if any. */
      readonly tenant?: string;
      /** `current` is this turn's caller, and `initiator` the first turn's. */
      readonly auth: { readonly current: Caller | null; readonly initiator: Caller | null };
      /** The session that this one replaced. */
      readonly predecessor?: { readonly sessionId: string };
    };
    readonly channel: { readonly kind?: string; readonly metadata: Readonly<Record<string, Json>> };
    /** Where the session began. eve-instr knows no audience and no space. */
    readonly conversation: {
      readonly audience: "public" | "private" | "unknown";
      readonly channel: { readonly kind: string };
      readonly environment: "development" | "preview" | "production";
      readonly principalType: string;
      readonly space?: { readonly id: string; readonly type: "direct" | "shared" };
    };
    readonly turn: {
      readonly id: string;
      readonly status: "running";
      readonly input: readonly { readonly kind: "text"; readonly text: string }[];
    };
    readonly now: Date;
    readonly model: { readonly id: string };
    /** This turn and the one before. Read it with the selectors of `eve/events`. */
    readonly view: import("eve/events").SessionView;
    readonly memo: Memo;
    /** The secrets that came with this turn, which are never stored. eve itself has none. */
    readonly secrets: Readonly<Record<string, string | undefined>>;
  }

  export interface DynamicContext extends SessionFrame {
    /** The history, with this turn's input. */
    messages(): Promise<readonly Message[]>;
  }

  export interface HandlerContext extends SessionFrame {
    /** The history, without this turn's input. */
    readonly messages: readonly Message[];
  }

  type Result<T> = T | null | undefined | Promise<T | null | undefined>;

  export interface Handlers<T> {
    /** Runs in a session's first turn. */
    "session.started"?(
      event: { type: "session.started"; data: { predecessor?: { sessionId: string } } },
      ctx: HandlerContext,
    ): Result<T>;
    /** Runs once a turn. */
    "turn.started"?(
      event: { type: "turn.started"; data: { turnId: string } },
      ctx: HandlerContext,
    ): Result<T>;
  }

  export interface DynamicSentinel {
    readonly kind: "eve:dynamic";
  }

  export interface DefineDynamic<T, FromHandler = T> {
    /** Runs `evaluate` before each model call. */
    (evaluate: (ctx: DynamicContext) => Result<T>): DynamicSentinel;
    /** Runs handlers at the start of a session or of a turn. */
    (definition: { events: Handlers<FromHandler> }): DynamicSentinel;
  }

  /** Tools and a model may also be chosen by a handler before each model call. */
  export interface StepHandlers<T> extends Handlers<T> {
    "step.started"?(
      event: { type: "step.started"; data: { turnId: string } },
      ctx: HandlerContext,
    ): Result<T>;
  }

  export interface DefineDynamicForSteps<T, More = unknown> {
    /** Runs `evaluate` before each model call. */
    (evaluate: (ctx: DynamicContext) => Result<T>): DynamicSentinel;
    /** Runs handlers at the start of a session, a turn or a call. The narrowest wins. */
    (definition: { events: StepHandlers<T> } & More): DynamicSentinel;
  }

  /** An id, such as `anthropic/claude-sonnet-5`, or a model of `eve/models/…` or the AI SDK. */
  export type Model = string | { readonly modelId: string };

  export interface ModelSelection extends ModelSettings {
    readonly model: Model;
  }

  /** Chooses the model. `fallback` is called when no handler gives one. */
  export const defineDynamic: DefineDynamicForSteps<Model | ModelSelection, { fallback?: Model }>;

  export interface Usage {
    /** Those that were read from a cache or written to one are included. */
    readonly inputTokens: number;
    readonly outputTokens: number;
    readonly cacheReadTokens: number;
    readonly cacheWriteTokens: number;
    /** eve-instr knows no prices, and never gives it. */
    readonly costUsd?: number;
  }

  export interface ModelSettings {
    readonly modelContextWindowTokens?: number;
    /** How hard the model should think, such as `low` or `high`. */
    readonly reasoning?: string;
    readonly modelOptions?: {
      /** Options for each provider, by its name. */
      readonly providerOptions?: Readonly<Record<string, Readonly<Record<string, Json>>>>;
      readonly promptCache?: { readonly anthropic?: { readonly ttl?: "5m" | "1h" } };
    };
  }

  export interface AgentDefinition extends ModelSettings {
    readonly model?: Model | DynamicSentinel;
    /** Runs for every call of a tool. The stricter of its result and the tool's own holds. */
    readonly approval?: import("eve/tools/approval").ApprovalPolicy;
    /** Past a limit, a turn waits for someone to let it go on. */
    readonly limits?: {
      /** `window` is the part of `total` since that last happened. */
      sessionUsage?(usage: { readonly total: Usage; readonly window: Usage }): boolean;
      readonly maxInputTokensPerSession?: number | false;
      readonly maxOutputTokensPerSession?: number | false;
    };
    readonly compaction?: {
      /** The share of the window, such as 0.75, past which room is made. */
      readonly thresholdPercent?: number;
      /** Another name for `thresholdPercent`. */
      readonly threshold?: number;
      /** The model that writes summaries. */
      readonly model?: Model;
    };
  }

  export function defineAgent(definition: AgentDefinition): AgentDefinition;
}

declare module "eve/instructions" {
  import type { DefineDynamic } from "eve";

  export interface InstructionsDefinition {
    readonly content: string;
    /** `system` text stays outside history. `user` text becomes a durable message. */
    readonly role?: "system" | "user";
  }

  export function defineInstructions(definition: InstructionsDefinition): InstructionsDefinition;
  export const defineDynamic: DefineDynamic<
    InstructionsDefinition,
    InstructionsDefinition | { readonly markdown: string }
  >;
}

declare module "eve/skills" {
  import type { DefineDynamic } from "eve";

  export interface SkillDefinition {
    /** When the model should load the skill. */
    readonly description: string;
    readonly content: string;
    /** Supporting files, by their path inside the skill. */
    readonly files?: Readonly<Record<string, string | Uint8Array>>;
    /** Leaves it out of the announcement, for the model to find with `eve__search`. */
    readonly deferred?: boolean;
    readonly license?: string;
    readonly metadata?: Readonly<Record<string, string>>;
  }

  export function defineSkill(definition: SkillDefinition): SkillDefinition;
  export const defineDynamic: DefineDynamic<SkillDefinition | Record<string, SkillDefinition>>;
}

declare module "eve/tools" {
  import type { Caller, DefineDynamicForSteps, Message, SessionFrame } from "eve";
  import type { Approval } from "eve/tools/approval";

  export interface ToolContext extends SessionFrame {
    readonly callId: string;
    readonly toolName: string;
    /** Aborted when the call is late, and when its turn is cancelled or ends. */
    readonly abortSignal: AbortSignal;
    readonly messages: readonly Message[];
    /** Who approved this call, if someone was asked. */
    readonly approval?: { readonly responder: Caller };
    /** The tools that someone has approved in this session. */
    readonly approvedTools: ReadonlySet<string>;
    /** Reads the text files of a skill. */
    getSkill(name: string): {
      file(path: string): { text(): Promise<string>; bytes(): Promise<Uint8Array> };
    };
  }

  /** A schema such as zod's. */
  export interface StandardSchema<Input> {
    readonly "~standard": { readonly types?: { readonly output: Input } };
  }

  export interface ToolModelOutput {
    readonly type: "text" | "json" | "content";
    readonly value: unknown;
  }

  export interface ToolDefinition<Input, Output> {
    readonly description: string;
    /** A Standard Schema, or plain JSON Schema. */
    readonly inputSchema?: StandardSchema<Input> | Readonly<Record<string, unknown>>;
    readonly approval?: Approval<Input> | false;
    /** A string result is sent as it is, and anything else as JSON. */
    execute(input: Input, ctx: ToolContext): Output | Promise<Output> | AsyncIterable<Output>;
    toModelOutput?(output: Output, ctx: ModelOutputContext): ToolModelOutput | Promise<ToolModelOutput>;
    /** Whether a success ends the turn, with no further model call. */
    readonly endsTurn?: boolean | ((output: Output) => boolean | Promise<boolean>);
    /** Leaves it out of the prompt, for the model to find with `eve__search`. */
    readonly deferred?: boolean;
  }

  /** A tool, whatever its input and output. */
  export interface AnyTool {
    readonly description: string;
    execute(input: never, ctx: ToolContext): unknown;
  }

  /** Gives one tool, which takes the file's name, or tools by name. */
  export const defineDynamic: DefineDynamicForSteps<AnyTool | Record<string, AnyTool>>;
  /** In `tools/SLOT.ts`, keeps the tools of that memory slot from the model. */
  export function disableTool(): { readonly kind: "eve:disabled-tool" };

  export function defineTool<Input = Record<string, unknown>, Output = unknown>(
    definition: ToolDefinition<Input, Output>,
  ): ToolDefinition<Input, Output>;
  export const toolOutput: Record<ToolModelOutput["type"], (value: unknown) => ToolModelOutput>;
  export interface ModelOutputContext {
    readonly callId: string;
    readonly toolName: string;
    /** What the model would be told with no `toModelOutput`. */
    defaultModelOutput(output: unknown): ToolModelOutput;
    getSandbox(): Promise<undefined>;
  }
  /** Applies the inner `toModelOutput`. eve-instr writes no file: its window shortens a large result. */
  export function offloadContent<Output>(options?: {
    maxBytes?: number;
    fallback?: "inline" | "summary";
    toModelOutput?(output: Output, ctx: ModelOutputContext): ToolModelOutput | Promise<ToolModelOutput>;
  }): (output: Output, ctx: ModelOutputContext) => Promise<ToolModelOutput>;
  /** The parts that `toolOutput.content` takes a list of. */
  export const toolOutputPart: {
    text(text: string): { readonly type: "text"; readonly text: string };
    /** An image or a PDF. */
    file(base64: string, about: { mediaType: string; filename?: string }): { readonly type: "file" };
  };
}

declare module "eve/tools/approval" {
  import type { Caller } from "eve";
  import type { ToolContext } from "eve/tools";

  type Decision = "not-applicable" | "approved" | "denied" | "user-approval";
  /** `true` means asking. `false` and `undefined` let the call run. */
  export type ApprovalStatus = undefined | boolean | Decision | { type: Decision; reason?: string };
  export type ApprovalPolicy<Input = unknown> = (
    ctx: ToolContext & { readonly toolInput: Input },
  ) => ApprovalStatus | Promise<ApprovalStatus>;
  export type Permission = { status: "allowed" } | { status: "rejected"; reason: string };
  /** Decides whether an approval or a denial counts. */
  export type ResponsePolicy<Input = unknown> = (ctx: {
    readonly request: {
      readonly interactionId: string;
      readonly callId: string;
      readonly toolName: string;
      readonly toolInput: Input;
      /** The caller whose turn made the call. */
      readonly principal: Caller | null;
    };
    readonly response: { readonly decision: "approve" | "deny"; readonly principal: Caller };
    readonly session: {
      readonly id: string;
      readonly tenant?: string;
      readonly initiator: Caller | null;
      readonly turn: { readonly id: string };
    };
  }) => Permission | Promise<Permission>;
  export type Approval<Input> =
    | ApprovalPolicy<Input>
    | { readonly request: ApprovalPolicy<Input>; readonly response?: ResponsePolicy<Input> };

  /** Someone must approve each call. */
  export function always(): ApprovalPolicy;
  /** Someone must approve the first call in a session. */
  export function once(): ApprovalPolicy;
  /** Calls run at once. */
  export function never(): ApprovalPolicy;
}

declare module "eve/context" {
  export interface StateHandle<T> {
    get(): T;
    update(change: (current: T) => T): void;
  }

  /** One JSON value of each session, which tools and dynamic definitions share. */
  export function defineState<T>(name: string, initial: () => T): StateHandle<T>;
}

declare module "eve/models" {
  export { defineDynamic } from "eve";
}

declare module "eve/models/anthropic" {
  export function anthropic(name?: string): import("eve").Model;
}

declare module "eve/models/openai" {
  export function openai(name?: string): import("eve").Model;
}

declare module "eve/memory" {
  import type { Message, SessionFrame } from "eve";
  import type { AnyTool } from "eve/tools";

  type Eventually<T> = T | Promise<T>;
  export type MemoryScopeValue = string | readonly string[];

  export interface MemoryScopeContext extends Pick<SessionFrame, "session" | "channel"> {
    readonly abortSignal: AbortSignal;
  }

  export interface MemoryToolsContext extends MemoryScopeContext {
    readonly memory: {
      readonly slot: string;
      /** Partition all that is read and written by `key`. It includes the tenant. */
      readonly scope: { key: string; namespace: string; value: MemoryScopeValue };
    };
  }

  export interface MemoryOperationContext extends MemoryToolsContext {
    /** The history, without recalled messages. */
    readonly messages: readonly Message[];
    /** The same if the operation runs again. */
    readonly operationId: string;
    readonly turn: { id: string; sequence: number; input: readonly Message[] };
  }

  export interface MemoryNamespaceContext {
    readonly slot: string;
    /** Always "__root__". */
    readonly node: string;
    /** The project's folder. */
    readonly appRoot: string;
  }

  /** A message with an `id` replaces the earlier one that has it. */
  export type MemoryRecallResult = { messages: readonly { id?: string; content: string }[] };

  export interface MemoryProvider {
    readonly recall: {
      "turn.started"(ctx: MemoryOperationContext): Eventually<MemoryRecallResult | null | undefined>;
    };
    readonly capture?: {
      "turn.completed"?(ctx: MemoryOperationContext): Eventually<void>;
      "compaction.requested"?(
        ctx: MemoryOperationContext & {
          compaction: { modelId: string; usageInputTokens: number | null };
        },
      ): Eventually<void>;
    };
    /** They are offered as `SLOT__KEY`. */
    tools?(ctx: MemoryToolsContext): Eventually<Record<string, AnyTool> | null>;
  }

  export interface MemoryDefinition {
    /** Stands ahead of the description of each of its tools. */
    readonly description?: string;
    /** Who shares the memory. Null turns the slot off for the turn. */
    readonly scope:
      | string
      | null
      | ((ctx: MemoryScopeContext) => Eventually<MemoryScopeValue | null>);
    /** The default is the slot's name. */
    readonly namespace?: string | null | ((ctx: MemoryNamespaceContext) => Eventually<string | null>);
    readonly provider: MemoryProvider;
    /** With "append", the earlier versions of a changed record stay until a summary. */
    readonly supersede?: "hide" | "append";
  }

  export function defineMemory(definition: MemoryDefinition): MemoryDefinition;
  export function defineMemoryProvider(provider: MemoryProvider): MemoryProvider;
}

declare module "eve/memory/scope" {
  /** Gives each caller a memory of their own, and a turn with no caller none. */
  export function byPrincipal(ctx: import("eve/memory").MemoryScopeContext): string | null;
}

declare module "eve/memory/file" {
  export interface MemoryDocument {
    readonly content: string;
    readonly version: string;
  }

  export interface MemoryDocumentBackend {
    read(input: { key: string; abortSignal: AbortSignal }): Promise<MemoryDocument | null>;
    /** Throws a `MemoryDocumentConflictError` unless the version is still the expected one. */
    write(input: {
      key: string;
      content: string;
      expectedVersion: string | null;
      abortSignal: AbortSignal;
    }): Promise<MemoryDocument>;
  }

  export class MemoryDocumentConflictError extends Error {
    constructor(key: string);
  }

  /** One short document that the model keeps itself. With no `backend`, the session store has it. */
  export function fileMemory(options?: {
    backend?: MemoryDocumentBackend;
    maxCharacters?: number;
  }): import("eve/memory").MemoryProvider;
  /** A backend that forgets when the process ends. */
  export function inMemory(): MemoryDocumentBackend;
}

declare module "eve/events" {
  import type { Json, Usage } from "eve";

  const opaque: unique symbol;
  export interface SessionView {
    readonly [opaque]: true;
  }

  export type CallObservation = {
    readonly callId: string;
    readonly name: string;
    readonly kind: "tool";
    readonly turnId: string;
    readonly input?: Json;
  } & (
    | { readonly state: "running" | "cancelled" }
    | { readonly state: "completed"; readonly output: Json }
    | { readonly state: "failed"; readonly error: { readonly message: string } }
  );

  export interface TurnObservation {
    readonly turnId: string;
    readonly status: "running" | "settled";
    readonly outcome?: "completed" | "failed" | "cancelled";
  }

  export function calls(
    view: SessionView,
    filter?: { name?: string; kind?: string; turnId?: string },
  ): readonly CallObservation[];
  export function call(view: SessionView, callId: string): CallObservation | undefined;
  export function callState(view: SessionView, callId: string): CallObservation["state"] | undefined;
  export function turns(view: SessionView): readonly TurnObservation[];
  export function turn(view: SessionView, turnId: string): TurnObservation | undefined;
  export function activeTurn(view: SessionView): TurnObservation | undefined;
  export function usage(view: SessionView): { readonly total: Usage };
}

declare module "eve/server" {
  export interface SessionEvent {
    readonly type: "session.started" | "delivery.consumed" | "content.completed" | "context.settled";
    readonly data: Readonly<Record<string, unknown>>;
  }

  export const sessions: {
    /** Reads the current session or one of its predecessors. */
    attach(sessionId: string): {
      /** A negative `startIndex` counts from the end. */
      stream(options?: {
        startIndex?: number;
        follow?: false;
        signal?: AbortSignal;
      }): AsyncIterable<SessionEvent>;
    };
  };
}

declare module "eve/channels" {
  /** Whether a turn came by `definition`, the default export of a file in `channels/`. */
  export function isChannel(channel: { readonly kind?: string }, definition: unknown): boolean;
}

declare module "eve/client" {
  import type { SessionEvent } from "eve/server";

  /** The latest inputs and replies since the last clear, oldest first. */
  export function transcriptOf(
    events: Iterable<SessionEvent>,
    options?: { maxMessages?: number },
  ): { messages: { role: "user" | "assistant"; text: string }[] };
}

// These merge with Node's own types, if those are installed.
declare namespace NodeJS {
  interface ProcessEnv {
    [name: string]: string | undefined;
  }
  interface Process {
    env: ProcessEnv;
  }
}
declare var process: NodeJS.Process;

declare module "*?raw" {
  const text: string;
  export default text;
}
