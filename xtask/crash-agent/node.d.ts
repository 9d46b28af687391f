declare module "node:fs" {
  export function appendFileSync(path: string, text: string): void;
}
