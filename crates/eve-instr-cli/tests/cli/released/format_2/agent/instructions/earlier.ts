import { transcriptOf } from "eve/client";
import { defineDynamic, defineInstructions } from "eve/instructions";
import { sessions } from "eve/server";

export default defineDynamic(async (ctx) => {
  const id = ctx.session.predecessor?.sessionId;
  if (id === undefined) return null;
  const { messages } = transcriptOf(await Array.fromAsync(sessions.attach(id).stream()));
  return defineInstructions({ content: `Said earlier: ${messages.map(({ text }) => text).join(" ")}` });
});
