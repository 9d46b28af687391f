import { defineTool } from "eve/tools";

import { cart } from "../lib/cart.ts";

export default defineTool<{ item: string }>({
  description: "Puts an item in the cart.",
  inputSchema: { type: "object", properties: { item: { type: "string", default: "bell" } } },
  execute({ item }) {
    cart.update((items) => [...items, item]);
    return `In the cart: ${cart.get().join(", ")}.`;
  },
});
