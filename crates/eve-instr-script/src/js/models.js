// Turns an author's `model` into a model id.

import { MODEL, Unsupported, isFields, refuseIfInert } from "./definitions.js";
import { ask } from "./host.js";

/** The headers that the AI SDK always sends. */
const USUAL_HEADER = /^(user-agent|anthropic-version|ai-gateway-(auth-method|protocol-version))$/i;
const KEY_HEADER = /^(authorization|x-api-key|x-goog-api-key)$/i;
const LENT_KEY = "unused";

/** @param {string} why */
const noId = (why) =>
  new Unsupported(
    `has a model that ${why}, so no id can stand for it`,
    'name one as text, as in `model: "anthropic/claude-sonnet-5"`, or choose it when you run the agent',
  );

/**
 * The headers that a provider would send. A provider throws without an API key, so `variable` is temporarily
 * set to a dummy key if it is unset.
 * @param {unknown} headers
 * @param {string} variable
 */
async function headersOf(headers, variable) {
  const { env } = process;
  const lacksKey = env[variable] === undefined;
  if (lacksKey) env[variable] = LENT_KEY;
  try {
    if (typeof headers === "function") headers = headers();
  } finally {
    if (lacksKey) delete env[variable];
  }
  const entries = Object.entries(/** @type {object | undefined} */ (await headers) ?? {});
  return entries.filter(([, value]) => value !== undefined);
}

/**
 * The id of `model`. Throws for a customised provider: an id cannot express its URL, headers or settings, so
 * prompts would go to the wrong place or be sent differently.
 * @param {unknown} model
 * @returns {Promise<string>}
 */
export async function modelIdOf(model) {
  if (typeof model === "string") return model;
  refuseIfInert(model);
  if (isFields(model) && model.kind === MODEL) return String(model.id);
  if (!isFields(model) || typeof model.modelId !== "string") throw noId("is no provider's");
  const { modelId, config, settings } = model;
  if (!isFields(config) || ["doStream", "doGenerate"].some((name) => Object.hasOwn(model, name))) {
    throw noId("was wrapped, or has a `doStream` of its own");
  }
  const { url, baseURL } = config;
  const address = typeof url === "function" ? String(url({ path: "/", modelId })) : `${baseURL}/`;
  /** @type {[prefix: string, variables: string[]] | null} */
  const provider = ask({ kind: "SdkProvider", url: address });
  if (provider === null) throw noId("has a base URL of its own");
  if (config.fetch !== undefined) throw noId("has a `fetch` of its own");
  const extras = Object.keys({ ...Object(settings), ...Object(config.extraBody) });
  if (extras.length > 0 || config.transformRequestBody) throw noId("has settings of its own");
  const [prefix, variables] = provider;
  const usualKeys = ["", "undefined", LENT_KEY, ...variables.map((name) => process.env[name]?.trim())];
  for (const [name, value] of await headersOf(config.headers, variables[0])) {
    if (!KEY_HEADER.test(name)) {
      if (!USUAL_HEADER.test(name)) throw noId(`sends the header \`${name}\``);
    } else if (!usualKeys.includes(String(value).replace(/^Bearer/, "").trim())) {
      throw noId(`has another key than ${variables[0]}`);
    }
  }
  return `${prefix}/${modelId}`;
}
