import { defineDynamic, defineInstructions } from "eve/instructions";

// Each session has its own copy of this module, and its own memos.
const callers: string[] = [];

export default defineDynamic(async (ctx) => {
  const caller = ctx.session.auth.current?.principalId ?? "nobody";
  callers.push(caller);
  const first = await ctx.memo("first", () => caller);
  return defineInstructions({ content: `First caller: ${first}. All callers: ${callers.join(", ")}.` });
});
