// What `data.rs` writes into the page.

interface Page {
  session: string;
  totals: { calls: number; usage: Usage; uncounted: number; copied: number };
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
  usage: Usage | null;
  window: number | null;
  failure: string | null;
  prefixKept: number | null;
  breaks: [cause: string, advice: string][];
  changes: Change[];
  tools: number;
  system: number;
  lastMessage: number | null;
  sharedMessages: number;
  reply: number | null;
}

interface Change {
  kind: string;
  source: string;
  verb: string;
  lines: { mark: "same" | "removed" | "added" | "gap"; spans: { text: string; differs: boolean }[] }[];
}

/** One colour of the chart. */
interface Series {
  name: string;
  className: string;
}
