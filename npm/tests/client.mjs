// The client's tests. The CLI's `from_node` tests run them, with an agent and a mock model.

import assert from "node:assert/strict";
import { test } from "node:test";

import { Client, RequestError } from "eve-instr";

/**
 * @param {string} name
 * @param {(agent: Client, session: string) => Promise<void>} run
 */
function withClient(name, run) {
  void test(name, { timeout: 120_000 }, async () => {
    const agent = new Client();
    await run(agent, name).finally(() => agent.close());
  });
}

/** @param {AsyncIterable<unknown>} turn */
const firstEvent = (turn) => turn[Symbol.asyncIterator]().next();

withClient("a turn streams, parks and is approved", async (agent, session) => {
  const from = { tenant: "north", session, caller: "c-17" };
  assert.equal((await agent.send({ ...from, text: "Refund it." })).type, "parked");
  const turn = agent.approve(from);
  let streamed = "";
  for await (const event of turn) streamed += event.type === "text" ? event.text : "";
  assert.equal(streamed, "All done.");
  assert.equal((await turn).type, "reply");
  assert.match(JSON.stringify((await agent.preview({ ...from, text: "Hi" })).parts), /refundedCents/);
});

withClient("a cancelled turn rejects, even while the client closes", async (agent, session) => {
  const turn = agent.send({ session, text: "Hang." });
  await firstEvent(turn);
  const closed = agent.close();
  turn.cancel();
  await assert.rejects(turn, (error) => error instanceof RequestError && error.event.cancelled);
  await closed;
  await assert.rejects(agent.send({ session, text: "Hi" }), /closed/);
});

withClient("a bad request rejects alone", async (agent, session) => {
  await assert.rejects(agent.send({ session, text: "x".repeat(9 << 20) }), /over the limit/);
  await assert.rejects(agent.send({ session, text: "\ud800" }), RequestError);
  // @ts-expect-error: A request needs a session.
  await assert.rejects(firstEvent(agent.send({ text: "Hi" })), /needs a `session`/);
  assert.equal((await agent.send({ session, text: "Hi" })).type, "reply");
});

withClient("a death rejects each waiting call, and the next call starts a process", async (agent, session) => {
  const pid = /pid (\d+)/.exec(JSON.stringify(await agent.preview({ session, text: "Hi" })))?.[1];
  const turns = [agent.send({ session, text: "Hang." }), agent.send({ session, text: "Hi" })];
  await firstEvent(turns[0]);
  process.kill(Number(pid), "SIGKILL");
  for (const turn of turns) await assert.rejects(turn, /ended with SIGKILL/);
  assert.equal((await agent.send({ session, text: "Hi" })).type, "reply");
});

void test("a process that cannot start says why", async () => {
  const request = { session: "s", text: "Hi" };
  await assert.rejects(new Client({ args: ["--manifest", "missing.json"] }).send(request), /missing\.json/);
  await assert.rejects(new Client({ cwd: "missing" }).send(request), /ENOENT, in missing/);
});
