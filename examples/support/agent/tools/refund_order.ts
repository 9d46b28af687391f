import { defineTool } from "eve/tools";
import { always } from "eve/tools/approval";
import { findOrder, ORDER_INPUT } from "../lib/shop.ts";

export default defineTool({
  description: "Refunds one of the customer's orders in full.",
  inputSchema: ORDER_INPUT,
  approval: always(),
  execute({ orderId }: { orderId: string }, ctx) {
    return { refundedCents: findOrder(ctx.session.auth.current, orderId).cents };
  },
});
