// The client's half of `eve-instr-load client`. It reads every event, and prints the seconds that the turns took.

import { Client } from "../../npm/eve-instr/src/client.js";

const [sessions, turns, concurrency] = process.argv.slice(2, 5).map(Number);
const [text, ...args] = process.argv.slice(5);
const agent = new Client({ args });

await agent.send({ session: "warm-up", text });
const started = performance.now();
let sent = 0;

async function sendTurns() {
  while (sent < sessions * turns) {
    for await (const event of agent.send({ session: String(sent++ % sessions), text })) {
      if (event.type === "parked") throw new Error("a turn was parked");
    }
  }
}

await Promise.all(Array.from({ length: concurrency }, sendTurns));
console.log(String((performance.now() - started) / 1000));
await agent.close();
