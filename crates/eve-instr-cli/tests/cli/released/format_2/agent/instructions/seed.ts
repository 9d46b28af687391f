import { defineInstructions } from "eve/instructions";

export default defineInstructions({ content: 'A seed with "quotes" and 🚲.', role: "user" });
