// A file stands in for the shop's order service, so that the example runs offline.
import customers from "./customers.json";

type Caller = { readonly principalId: string } | null;

export function findCustomer(caller: Caller) {
  return customers.find(({ id }) => id === caller?.principalId) ?? null;
}

/** The model chooses the order, but only the caller decides whose orders are searched. */
export function findOrder(caller: Caller, orderId: string) {
  const order = findCustomer(caller)?.orders.find(({ id }) => id === orderId);
  if (!order) throw new Error(`This customer has no order ${orderId}.`);
  return order;
}

export const ORDER_INPUT = {
  type: "object",
  properties: { orderId: { type: "string", description: "Such as A-1041." } },
  required: ["orderId"],
} as const;
