import { defineAgent } from "eve";
import { mock } from "../../lib/mock";

export default defineAgent({
  description: "Finds out which parts fit a bicycle.",
  model: mock("test"),
  modelContextWindowTokens: 200_000,
});
