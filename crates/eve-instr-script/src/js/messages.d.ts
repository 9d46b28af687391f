// Rust's requests, and the session data that comes with them. ../engine/ declares the same in Rust.

type Scope = "session" | "turn" | "function";

/** The latest turns, their tool calls, and the session's token usage. */
interface View {
  turns: { turnId: string; sequence: number; status: string }[];
  calls: Fields[];
  total: Fields;
  window: Fields;
}

/** The memory that an operation is about. */
interface Memory {
  slot: string;
  key: string;
  namespace: string;
  value: string | string[];
  operationId: string;
}

interface SessionFacts {
  session: { id: string; tenant?: string; auth: Fields; predecessor?: { sessionId: string } };
  channel: { kind?: string; metadata?: Fields };
  turnId: string;
  input: string;
  now: number;
  model: string;
  messages: Fields[];
  view: View;
  approver: Fields | null;
  approvedTools: string[];
  secrets: Record<string, string>;
}

/** A model's call of a tool. */
interface ToolInvocation {
  callId: string;
  toolName: string;
  input: unknown;
  /** For a dynamic tool, the number of its offer and the tool's name in that offer. */
  offered?: [number, string];
}

/** The fields of each request. */
interface Requests {
  DescribeInstruction: {};
  DescribeSkill: { name: string };
  DescribeSettings: {};
  DescribeApproval: {};
  HasApproval: {};
  DescribeTool: {};
  RedescribeTool: {};
  ResolveInstruction: { scope: Scope };
  ResolveModel: { scope: Scope };
  CheckUsage: {};
  ResolveTools: { scope: Scope; name: string; offer: number };
  DescribeMemory: {};
  ResolveMemoryScope: { slot: string };
  Recall: { memory: Memory };
  Capture: { memory: Memory; event: string; tokens: number | null };
  ResolveMemoryTools: { memory: Memory; offer: number };
  ReadDocument: { key: string };
  WriteDocument: { key: string; content: string; expected: string | null };
  ResolveSkills: { name: string };
  ReviewCall: { call: ToolInvocation };
  ParseInput: { call: ToolInvocation };
  ReviewAnyCall: { call: ToolInvocation };
  ReviewDecision: { call: ToolInvocation; approved: boolean; by: Fields };
  Execute: { call: ToolInvocation };
}
