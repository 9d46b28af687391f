export function variable(name: string): string | undefined;
export function variableNames(): string[];
export function parseEnv(text: string): [string, string][];
export function clockRead(): void;
export function sleep(milliseconds: number): Task<void>;
export function print(text: string): void;
export function refused(message: string, stack: string, isFatal: boolean): void;
/** The names of `owner`'s members in Node, separated by spaces. */
export function members(owner: string): string | undefined;
export function moduleName(specifier: string): string | undefined;
export function executable(): string | undefined;
export function release(): string | undefined;
export function hostname(): string;
export const refusalCode: string;
export const projectRoot: string;
export const os: string;
export const architecture: string;
export const pid: number;
