// The interface that an engine provides to these modules. ../engine/ declares the same messages in Rust.

/** An author's object that has not been validated yet. */
type Fields = Record<string, unknown>;

/** Where a specifier leads. Exactly one field is set. */
interface Target {
  module?: string;
  node?: string;
  provided?: string;
  stand_in?: string;
  broken?: string;
}

/** One request from Rust. In a build there is no session, so `fact` is undefined. */
interface Job {
  id: number;
  module: string;
  fact<Name extends keyof SessionFacts>(name: Name): SessionFacts[Name];
  signal?: AbortSignal;
  /** The state values that the job has read. */
  cells?: Map<string, import("./state.js").Cell>;
  /** Runs before the job's result or failure is sent. */
  beforeEnd?(job: Job): void;
}

/** The handler of each request. A handler takes a module's definition, and returns the response for Rust. */
type Operations = {
  [Kind in keyof Requests]?: (definition: unknown, job: Job, request: Requests[Kind]) => unknown;
};

type OutsideRead = "Clock" | "Random" | "Network" | "Unseen" | "VariableNames" | Record<string, string>;

type SyncCall =
  | { kind: "ClaimMemo"; job: number; key: string }
  | { kind: "SaveMemo"; job: number; number: number; result: string }
  | { kind: "NestMemo" }
  | { kind: "ReadState"; job: number; name: string }
  | { kind: "WriteState"; job: number; name: string; json: string }
  | { kind: "SkillFile"; job: number; name: string; path: string }
  | { kind: "MisplacedFile"; paths: string[] }
  | { kind: "SkillNameError"; names: string[] }
  | { kind: "Released"; offers: number[] }
  | { kind: "Pins" | "PinnedTime" | "RefusalCode" | "Rules" }
  | { kind: "PinnedFetch"; request: { method: string; url: string; body: string } }
  | { kind: "ZoneOffset"; time: number }
  | { kind: "StandInNames" | "Channels"; module: string }
  | { kind: "ScopeOf"; caller: unknown }
  | { kind: "Transcript"; events: unknown[]; most?: number }
  | { kind: "Nearest"; name: string; names: string[] }
  | { kind: "SdkProvider" | "WithoutQuery"; url: string }
  | { kind: "Refused"; message: string; stack: string }
  | { kind: "Observe"; read: OutsideRead }
  | { kind: "Loading"; module: string; finished: boolean };

type AsyncCall =
  | { kind: "Cancelled"; job: number }
  | { kind: "Events"; job?: number; session: string }
  | { kind: "StandIn"; job?: number; module: string; name: string; values: string };

interface Native {
  succeed(job: number, json: string): void;
  fail(job: number, json: string): void;
  /** Takes a `SyncCall` as JSON, and answers in JSON. */
  ask(json: string): string;
  /** Takes an `AsyncCall` as JSON, and answers in JSON. */
  wait(json: string): Promise<string>;
  // The members below are for modules.js.
  resolve(importer: string, specifier: string, asImport: boolean): string;
  open(id: string): { format: string; value: unknown; filename: string; dirname: string };
  loadsAddons?: boolean;
  moduleAt(pathOrUrl: string): string;
  nodeModule(name: string): unknown;
  /** Set by modules.js, for Rust to call. */
  requireFrom(importer: string): (specifier: string) => unknown;
  /** Set by modules.js, for Rust to call. */
  namesOf(target: string): string[];
  /** Set by paged.js, for Rust to call. */
  paged(length: number, pageSize: number, read: (start: number, end: number) => unknown[]): unknown[];
}

interface ImportMeta {
  native: Native;
}
