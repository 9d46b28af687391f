// What Rust asks of a definition, and what it tells of a session. ../engine/ declares the same in Rust.

interface Facts {
  session: { id: string; tenant?: string; auth: Fields; predecessor?: { sessionId: string } };
  channel: { kind?: string; metadata?: Fields };
  turnId: string;
  input: string;
  now: number;
  model: string;
  messages: Fields[];
  approver: Fields | null;
  approvedTools: string[];
}

/** A model's call of a tool. */
interface Call {
  callId: string;
  toolName: string;
  input: unknown;
}

/** The fields of each request. */
interface Requests {
  DescribeInstruction: {};
  DescribeSkill: { name: string };
  DescribeSettings: {};
  DescribeTool: {};
  ResolveInstruction: { scope: "session" | "turn" | "function" };
  ResolveSkills: { name: string };
  ReviewCall: { call: Call };
  ReviewDecision: { call: Call; approved: boolean; by: Fields };
  Execute: { call: Call };
}
