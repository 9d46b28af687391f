export async function pay(cents: number): Promise<string> {
  return `Paid ${await Promise.resolve(cents)} cents.`;
}
