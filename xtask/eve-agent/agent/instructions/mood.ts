import { defineDynamic, defineInstructions } from "eve/instructions";

// The text changes in mid-session, which breaks the cache.
export default defineDynamic(async (ctx) => {
  const tone = JSON.stringify(await ctx.messages()).includes("urgent") ? "brisk" : "relaxed";
  return defineInstructions({ content: `Keep the tone of your answer ${tone} today.` });
});
