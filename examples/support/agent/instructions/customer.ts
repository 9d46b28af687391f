import { defineDynamic, defineInstructions } from "eve/instructions";
import { findCustomer } from "../lib/shop.ts";

// Facts that change are user text: each new state is appended once, and the cached prefix stays.
export default defineDynamic(async (ctx) => {
  const customer = await ctx.memo(ctx.turn.id, () => findCustomer(ctx.session.auth.current));
  const content = customer
    ? `The customer's orders: ${customer.orders.map(({ id, status }) => `${id} (${status})`).join(", ")}.`
    : "The customer is not signed in, so no order can be looked up.";
  return defineInstructions({ role: "user", content });
});
