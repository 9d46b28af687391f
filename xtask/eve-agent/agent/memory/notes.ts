import { defineMemory } from "eve/memory";
import { fileMemory, inMemory } from "eve/memory/file";
import { byPrincipal } from "eve/memory/scope";

export default defineMemory({ scope: byPrincipal, provider: fileMemory({ backend: inMemory() }) });
