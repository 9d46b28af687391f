// Records each model call that eve makes, for `eve-instr import`. Written by
// `eve-instr init --recorder`.
//
// It does nothing unless EVE_INSTR_RECORDING names a file. While that is set, the file gets every
// prompt and reply in full, and so does every AI SDK telemetry integration in this process.
import { createHash, randomUUID } from "node:crypto";
import { appendFileSync, closeSync, fchmodSync, fstatSync, openSync, readSync } from "node:fs";
import { defineInstrumentation, type InstrumentationEvent } from "eve/instrumentation";

/** How many sessions' latest prompts are remembered. Any other session writes its prompt again. */
const REMEMBERED_PROMPTS = 10_000;

/** A prompt that is in the file, as the id of its line and the digests of its parts. */
type Written = { id: string; system: string; tools: string; messages: string[] };

const latestPrompts = new Map<string, Written>();
let lastSeen = { inode: 0, size: 0 };
let eveVersion: string | undefined;
let hasWarned = false;

export default defineInstrumentation({
  tracePolicy: () =>
    process.env.EVE_INSTR_RECORDING
      ? { emit: true, recordInputs: true, recordOutputs: true }
      : { emit: false },
  setup: ({ frameworkVersion }) => {
    eveVersion = frameworkVersion;
  },
  events: {
    "model.call.started": (event) => record(() => call(event)),
    "model.call.settled": (event) => record(() => answer(event)),
    "turn.settled": (event) => record(() => end(event)),
  },
});

/** A call holds only what differs from the session's call before, whose line `base` names. */
function call(event: InstrumentationEvent<"model.call.started">): object {
  const { scope, input } = event;
  if (!input) throw new Error("eve gave no prompt, so another policy must withhold content");
  const { instructions = "", tools = [], messages } = input;
  const prompt: Written = {
    id: randomUUID(),
    system: digest(instructions),
    tools: digest(tools),
    messages: messages.map(digest),
  };
  // A call with no tools, such as one for a summary, has little in common with the others.
  const series = `${scope.sessionId} ${tools.length > 0}`;
  const base = latestPrompts.get(series);
  latestPrompts.delete(series);
  latestPrompts.set(series, prompt);
  const [oldest] = latestPrompts.keys();
  if (oldest && latestPrompts.size > REMEMBERED_PROMPTS) latestPrompts.delete(oldest);

  return {
    session: scope.sessionId,
    call: {
      id: prompt.id,
      base: base?.id,
      key: event.idempotencyKey,
      eve: eveVersion,
      subagent: scope.sessionId === scope.rootSessionId ? undefined : scope.functionId,
      turn: scope.turnId,
      model: event.model,
      system: prompt.system === base?.system ? undefined : instructions,
      tools: prompt.tools === base?.tools ? undefined : tools,
      messages: withRanges(messages, prompt.messages, base?.messages ?? []),
    },
  };
}

/** Replaces each run of messages that the `earlier` prompt has with its range there. */
function withRanges(messages: readonly unknown[], digests: string[], earlier: string[]): unknown[] {
  const indexes = new Map(earlier.map((digest, index) => [digest, index]));
  const items: unknown[] = [];
  let range: [start: number, end: number] | undefined;
  for (const [position, digest] of digests.entries()) {
    if (range && earlier[range[1]] === digest) {
      range[1] += 1;
      continue;
    }
    const start = earlier[position] === digest ? position : indexes.get(digest);
    range = start === undefined ? undefined : [start, start + 1];
    items.push(range ?? messages[position]);
  }
  return items;
}

function answer(event: InstrumentationEvent<"model.call.settled">): object {
  const [session, key] = [event.scope.sessionId, event.idempotencyKey];
  if (event.outcome === "completed") {
    const { content, usage, finishReason } = event;
    return { session, answer: { key, content, usage, finishReason } };
  }
  // The rest of a provider's error repeats the whole request.
  const { message, name } = Object(event.error);
  return { session, answer: { key, error: String(message || name || "the call failed") } };
}

function end({ sessionId, turnId, outcome }: InstrumentationEvent<"turn.settled">): object {
  return { session: sessionId, end: { turn: turnId, outcome } };
}

/** Appends one line, and never throws. */
function record(fields: () => object): void {
  const path = process.env.EVE_INSTR_RECORDING;
  if (!path) return;
  try {
    const file = openSync(path, "a+", 0o600);
    try {
      const separator = prepare(file);
      const line = toJson({ recording: 1, at: Date.now(), ...fields() });
      appendFileSync(file, `${separator}${line}\n`);
      lastSeen.size += Buffer.byteLength(line);
    } finally {
      closeSync(file);
    }
  } catch (error) {
    // Later lines must not build on a line that may be missing.
    latestPrompts.clear();
    if (!hasWarned) console.warn(`eve-instr: cannot record to ${path}: ${error}`);
    hasWarned = true;
  }
}

/** Makes the file private. Returns a line break if a crash has left the last line without one. */
function prepare(file: number): string {
  const status = fstatSync(file);
  if (!status.isFile()) throw new Error("it is not a regular file");
  if (status.mode & 0o077) fchmodSync(file, 0o600);
  // A file that was moved away or emptied took the earlier prompts with it.
  if (status.ino !== lastSeen.inode || status.size < lastSeen.size) latestPrompts.clear();
  lastSeen = { inode: status.ino, size: status.size };

  const lastByte = Buffer.from("\n");
  if (status.size > 0) readSync(file, lastByte, 0, 1, status.size - 1);
  return lastByte.toString() === "\n" ? "" : "\n";
}

function digest(value: unknown): string {
  return createHash("sha256").update(toJson(value)).digest().toString("base64", 0, 16);
}

/** JSON with bytes as base64, and with no half of a surrogate pair, which UTF-8 cannot hold. */
function toJson(value: unknown): string {
  return JSON.stringify(value, function (this: Record<string, unknown>, name, converted: unknown) {
    const original = this[name];
    if (original instanceof Uint8Array || original instanceof ArrayBuffer) {
      return Buffer.from(new Uint8Array(original)).toString("base64");
    }
    if (typeof converted !== "string") return converted;
    return converted.replace(/\p{Surrogate}/gu, "\ufffd");
  });
}
