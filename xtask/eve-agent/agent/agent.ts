import { defineAgent } from "eve";
import { mock } from "./lib/mock";

// With a model object and a stated window, eve has no reason to consult its online catalog.
export default defineAgent({ model: mock("test"), modelContextWindowTokens: 200_000 });
