import { appendFileSync } from "node:fs";
import { defineTool } from "eve/tools";

export default defineTool({
  description: "Records a mark, which must never happen twice.",
  inputSchema: { type: "object", properties: { mark: { type: "string" } }, required: ["mark"] },
  async execute({ mark }: { mark: string }) {
    appendFileSync("runs.txt", `${mark}\n`);
    await new Promise((resolve) => setTimeout(resolve, 5));
    return `recorded ${mark}`;
  },
});
