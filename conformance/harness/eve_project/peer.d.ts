// What this project uses of eve itself and of its packages, which only a run with --eve installs.

declare var AI_SDK_DEFAULT_PROVIDER: unknown;

declare module "@ai-sdk/openai-compatible" {
  export function createOpenAICompatible(options: {
    name: string;
    baseURL: string | undefined;
    includeUsage: boolean;
  }): (id: string) => { modelId: string };
}

declare module "eve/channels/eve" {
  import type { Caller } from "eve";

  export function eveChannel(definition: {
    auth: (() => Caller)[];
    onMessage(ctx: { eve: { request: Request } }): { auth: Caller | null };
  }): object;
}

declare module "eve/sandbox" {
  export function defineSandbox(definition: { backend: object } | (() => object)): object;
}

declare module "eve/sandbox/just-bash" {
  type Options = { autoInstall: boolean };
  export function justbash(options: Options): object;
  export const JustBashSandbox: { environment(options: Options): { open(): object } };
}
