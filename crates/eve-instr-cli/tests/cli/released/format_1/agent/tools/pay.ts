import { defineTool } from "eve/tools";
import { always } from "eve/tools/approval";

import { pay } from "../lib/ledger.ts";

export default defineTool<{ cents: number }>({
  description: "Pays.",
  inputSchema: { type: "object", properties: { cents: { type: "integer", minimum: 1 } } },
  approval: always(),
  execute: async ({ cents }) => await pay(cents),
});
