import { defineDynamic, defineInstructions } from "eve/instructions";
import { marks } from "../lib/marks";

export default defineDynamic(() => defineInstructions({ content: ["Marks:", ...marks.get()].join("\n") }));
