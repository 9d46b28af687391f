import { defineInstructions } from "eve/instructions";

export default defineInstructions({ role: "user", content: "seed" });
