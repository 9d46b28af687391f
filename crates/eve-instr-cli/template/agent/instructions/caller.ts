import { defineDynamic, defineInstructions } from "eve/instructions";

// This runs before each model call. User-role text joins the conversation when it changes.
// `restoreContext` in package.json brings it back after a clear or a compaction.
export default defineDynamic((ctx) => {
  const caller = ctx.session.auth.current;
  if (!caller) return null;
  return defineInstructions({ role: "user", content: `You are talking to ${caller.principalId}.` });
});
