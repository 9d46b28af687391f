import { defineDynamic, defineTool } from "eve/tools";
import { always } from "eve/tools/approval";

export default defineDynamic((ctx) =>
  defineTool<{ cents: number }>({
    description: "Refunds.",
    inputSchema: { type: "object", properties: { cents: { type: "integer" } }, required: ["cents"] },
    approval: always(),
    execute: ({ cents }) => `Refunded ${cents} cents to ${ctx.session.auth.current?.principalId}.`,
  }),
);
