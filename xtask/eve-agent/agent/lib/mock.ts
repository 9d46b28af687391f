import { createOpenAICompatible } from "@ai-sdk/openai-compatible";

export const mock = createOpenAICompatible({
  name: "mock",
  baseURL: process.env.MODEL_URL ?? "",
  includeUsage: true,
});
