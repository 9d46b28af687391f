import { defineMemory } from "eve/memory";
import { fileMemory } from "eve/memory/file";

export default defineMemory({
  scope: (ctx) => ctx.session.id,
  provider: fileMemory({ maxCharacters: 60_000 }),
});
