import { defineDynamic, defineInstructions } from "eve/instructions";

export default defineDynamic({
  events: {
    "session.started": () => defineInstructions({ role: "user", content: "session" }),
    "turn.started": () => defineInstructions({ role: "user", content: "turn" }),
  },
});
