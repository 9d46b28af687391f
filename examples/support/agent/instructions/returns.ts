import { defineDynamic, defineInstructions } from "eve/instructions";
import { findCustomer } from "../lib/shop.ts";

// A rule that holds for the whole session is system text, and is looked up once.
export default defineDynamic({
  events: {
    "session.started": (_event, ctx) => {
      const days = findCustomer(ctx.session.auth.current)?.member ? 60 : 30;
      return defineInstructions({ content: `Unused goods can be returned for ${days} days.` });
    },
  },
});
