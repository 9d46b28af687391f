import { appendFileSync } from "node:fs";
import { defineDynamic, defineTool } from "eve/tools";
import { marks } from "../lib/marks";

// It is dynamic, so a process that takes a turn over must make it again.
export default defineDynamic(() =>
  defineTool({
    description: "Records a mark, which must never happen twice.",
    inputSchema: { type: "object", properties: { mark: { type: "string" } }, required: ["mark"] },
    async execute({ mark }: { mark: string }) {
      appendFileSync("runs.txt", `${mark}\n`);
      marks.update((earlier) => [...earlier, mark]);
      await new Promise((resolve) => setTimeout(resolve, 5));
      return `recorded ${mark}`;
    },
  }),
);
