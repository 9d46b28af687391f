import { defineInstructions } from "eve/instructions";

export default defineInstructions({ role: "user", content: "The shop opens at nine." });
