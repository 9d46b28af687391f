// What Rust gives the modules in this folder: see bridge.rs, linker.rs and facts.rs.

/** An object of the author's, of which nothing is known yet. */
type Fields = Record<string, unknown>;

/** Where a specifier leads. Exactly one field is set. */
interface Target {
  module?: string;
  node?: string;
  provided?: string;
  stand_in?: string;
  broken?: string;
}

interface Facts {
  session: { id: string; auth: Fields; predecessor?: { sessionId: string } };
  channel: { kind?: string; metadata?: Fields };
  turnId: string;
  input: string;
  now: number;
  model: string;
  messages: Fields[];
}

/** One call from Rust. A build's jobs have no facts. */
interface Job {
  id: number;
  module: string;
  argument: string;
  fact<Name extends keyof Facts>(name: Name): Facts[Name];
  signal?: AbortSignal;
}

/** Takes a module's definition, and gives what goes back to Rust as JSON. */
type Operation = (definition: unknown, job: Job) => unknown;

interface Native {
  nestedMemo: string;
  succeed(job: number, json: string): void;
  fail(job: number, json: string): void;
  claim(job: number, key: string): string;
  save(job: number, memo: number, result: string): void;
  cancelled(job: number): Promise<void>;
  events(session: string): Promise<string>;
  standInNames(module: string): string[];
  callStandIn(module: string, name: string, json: string): Promise<string>;
  resolve(importer: string, specifier: string, asImport: boolean): string;
  open(id: string): { format: string; value: unknown; filename: string; dirname: string };
  moduleAt(pathOrUrl: string): string;
  nodeModule(name: string): unknown;
  /** Set by modules.js, for Rust to call. */
  requireFrom(importer: string): (specifier: string) => unknown;
  /** Set by modules.js, for Rust to call. */
  namesOf(target: string): string[];
}

interface ImportMeta {
  native: Native;
}
