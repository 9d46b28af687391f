// What `replay.rs` writes into its page.

interface ReplayPage {
  sessions: number;
  requests: number;
  price: string | null;
  notes: string[];
  effects: [name: string, heading: string][];
  edits: Change[];
  calls: ReplayedCall[];
}

interface ReplayedCall {
  title: string;
  effect: string;
  input: string;
  edits: number[];
  /** The answers under the stored and under the edited prompt. */
  sides: [Tally, Tally];
  failures: string[];
}

type Tally = [answer: string, count: number][];
