import { defineState } from "eve/context";

export const cart = defineState<string[]>("shop.cart", () => []);
