// Turns an expression into one line of text, in the same way under Node and under test.

/** @type {(key: string, value: unknown) => unknown} */
function beyondJson(_key, value) {
  if (typeof value === "bigint") return `${value}n`;
  if (value instanceof Uint8Array) return [...value];
  return value === undefined || (typeof value === "number" && !isFinite(value))
    ? `<${value}>`
    : value;
}

/** @type {(expression: string, require: (name: string) => unknown) => Promise<string>} */
module.exports = async (expression, require) => {
  const AsyncFunction = /** @type {FunctionConstructor} */ ((async () => {}).constructor);
  const body =
    expression.includes("return ") && !expression.startsWith("(")
      ? expression
      : `return ${expression}`;
  const names = ["fs", "path", "util", "url", "os"].filter((name) => body.includes(`${name}.`));
  const run = new AsyncFunction("require", "server", ...names, body);
  try {
    return JSON.stringify(
      await run(require, process.env.SERVER, ...names.map(require)),
      beyondJson,
    );
  } catch (error) {
    const { name, code } = Object(error);
    return `throws ${name}${typeof code === "string" ? ` ${code}` : ""}`;
  }
};
