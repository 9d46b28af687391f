import { defineTool } from "eve/tools";
import { findOrder, ORDER_INPUT } from "../lib/shop.ts";

export default defineTool({
  description: "Gives the item, price and status of one of the customer's orders.",
  inputSchema: ORDER_INPUT,
  execute: ({ orderId }: { orderId: string }, ctx) => findOrder(ctx.session.auth.current, orderId),
});
