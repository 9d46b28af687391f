import { defineState } from "eve/context";

export const marks = defineState<string[]>("marks", () => []);
