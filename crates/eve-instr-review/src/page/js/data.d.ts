// What `session.rs` and `bill.rs` write into their pages.

interface Page {
  session: string;
  turns: number;
  totals: { calls: number; usage: Usage; uncounted: number };
  price: string | null;
  notes: string[];
  sources: string[];
  parts: Part[];
  lists: number[][];
  messages: [before: number | null, part: number][];
  calls: Call[];
}

interface Usage {
  input: number;
  output: number;
  cache_read?: number;
}

interface Part {
  kind: "tool" | "system" | "user" | "assistant" | "result";
  isContext?: true;
  label: string;
  source: number;
  tokens: number;
  text: string;
}

interface Call {
  turn: number;
  at: number;
  model: string;
  isSummary: boolean;
  isCopy: boolean;
  isAfterCompaction: boolean;
  tokens: number;
  usage: Usage | null;
  price: string | null;
  window: number | null;
  failure: string | null;
  denials: [title: string, reason: string][];
  prefixKept: number | null;
  breaks: [cause: string, advice: string][];
  changes: Change[];
  tools: number;
  system: number;
  lastMessage: number | null;
  added: number[];
  removed: number[];
  reply: number | null;
}

interface Change {
  kind: string;
  source: string;
  verb: string;
  lines: Line[];
}

interface Line {
  mark: "same" | "removed" | "added" | "gap";
  spans: { text: string; differs: boolean }[];
}

/** A search result: a part that contains the search text, and the call in which the part is new. */
interface Hit {
  call: number;
  part: Part;
  needle: string;
}

interface BillPage {
  total: Amount;
  price: string | null;
  sessions: number;
  saving: string | null;
  notes: string[];
  tables: { by: string; rows: BillRow[]; more: number }[];
}

interface BillRow extends Amount {
  label: string;
  price: string | null;
  share: number;
}

interface Amount extends Usage {
  calls: number;
  cache_read: number;
}

/** One colour of the chart. */
interface Series {
  name: string;
  className: string;
}
