import { defineMemory } from "eve/memory";
import { fileMemory } from "eve/memory/file";

export default defineMemory({ scope: "team:c-17", provider: fileMemory() });
