import { defineDynamic, defineInstructions } from "eve/instructions";

export default defineDynamic(async (ctx) => {
  const input = await ctx.memo(ctx.turn.id, async () => (await ctx.messages()).at(-1)?.content ?? null);
  return defineInstructions({ role: "user", content: `about ${String(input)}` });
});
