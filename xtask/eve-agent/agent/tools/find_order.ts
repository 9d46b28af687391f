import { defineTool } from "eve/tools";

export default defineTool({
  description: "Finds an order by its number.",
  inputSchema: { type: "object", properties: { order: { type: "string" } }, required: ["order"] },
  execute: ({ order }: { order: string }) => ({ order, status: "shipped" }),
});
