import type { Clock } from "../core/clock.ts";
import { digest } from "../core/digest.ts";
import type { Environment } from "../core/environment.ts";
import { LegatoError } from "../core/errors.ts";
import type { JsonObject } from "../core/json.ts";
import { oneLine } from "../core/text.ts";
import { PRESETS, type Preset } from "./presets.ts";

export interface ModelOptions {
  /** Replaces the provider's address. `compatible/` has none of its own. */
  baseUrl?: string;
  /** Replaces the provider's key variable. */
  apiKey?: string;
  /** Sent with every request, over Legato's own. */
  headers?: Record<string, string>;
  /** Further fields for every request body, such as the provider's switch for thinking. */
  body?: JsonObject;
  /** Where keys and proxy settings are read. Default `process.env`. */
  env?: Environment;
  /** How often to ask again before a response begins. Default 4. */
  maxRetries?: number;
  /** The limit to ask for when a run sets none. Default: the model's most. */
  maxOutputTokens?: number;
  /** Input and output together. Default: the size for a known model, and otherwise unknown. */
  contextWindow?: number;
  /** The model's text begins inside `<think>` without writing that tag. */
  startsInReasoning?: boolean;
  /** It returns what it writes before a native call as reasoning. Default: by its name, which an alias may hide. */
  hidesInterimText?: boolean;
  clock?: Clock;
}

const usage = (message: string) => new LegatoError("usage", message);
const quoted = (text: string) => JSON.stringify(oneLine(text, 80));

export function parseModelId(id: string): { preset: Preset; model: string } {
  const [, provider, model] = /^([^/\s]+)\/([^\p{Cc}]*[^\s\p{Cc}])$/u.exec(id) ?? [];
  if (!provider || !model) {
    throw usage(`${quoted(id)} is not a model id. Write provider/model, such as anthropic/claude-sonnet-4-6.`);
  }
  const preset = PRESETS.find(({ name }) => name === provider);
  if (preset) return { preset, model };
  throw usage(`Unknown provider ${quoted(provider)}. Use one of ${PRESETS.map(({ name }) => name).join(", ")}.`);
}

/** The URL is never quoted back, since it may hold a secret. */
export function parseBaseUrl(preset: Preset, given: string | undefined): URL {
  const text = given?.trim() || preset.baseUrl;
  if (!text)
    throw usage(
      `${preset.name}/ needs a base URL. Pass --base-url (baseUrl in code), such as http://localhost:8000/v1.`,
    );
  if (!/^https?:\/\//i.test(text) || !URL.canParse(text)) {
    throw usage(
      "The base URL is not an http:// or https:// address. Write it in full, such as http://localhost:8000/v1.",
    );
  }
  const url = new URL(text);
  if (url.username || url.password) {
    throw usage(`The base URL holds a login. Remove it, and put the key in ${preset.keyVariables[0]} or a header.`);
  }
  return url;
}

/** Forgives a base URL that already holds the start of the path, or all of it. */
export function joinPath(base: URL, path: string): URL {
  const url = new URL(base);
  const stem = url.pathname.replace(/\/+$/, "");
  const overlap = [path, path.slice(0, path.lastIndexOf("/"))].find(
    (part) => stem.endsWith(part) && (part === path || part === "/v1"),
  );
  url.pathname = stem + path.slice(overlap?.length ?? 0);
  return url;
}

/** `compatible/` reaches many servers, so a key that is saved for one has a variable of its own. */
export function serverKeyVariable(server: URL): string {
  return `LEGATO_${digest(server.origin).slice(0, 16).toUpperCase()}_API_KEY`;
}

export function isServerKeyVariable(name: string): boolean {
  return /^LEGATO_[\dA-F]{16}_API_KEY$/.test(name);
}

/** Variables which say that `names` were filled in from a file, so that a message about a key can name that file. */
export function savedIn(file: string, names: string[]): Environment {
  return { LEGATO_SAVED_IN: file, LEGATO_SAVED_NAMES: names.join(",") };
}

export function savedNames(env: Environment): string[] {
  return env.LEGATO_SAVED_NAMES?.split(",").filter(Boolean) ?? [];
}

export function findKey(
  preset: Preset,
  given: string | undefined,
  env: Environment,
  server?: URL,
): { key?: string; source: string } {
  const variables = [...(server && !preset.baseUrl ? [serverKeyVariable(server)] : []), ...preset.keyVariables];
  const variable = variables.find((name) => env[name]?.trim()) ?? preset.keyVariables[0];
  const key = given?.trim() || env[variable]?.trim();
  const file = key && savedNames(env).includes(variable) ? env.LEGATO_SAVED_IN : undefined;
  const source = given?.trim() ? "the apiKey option" : (file ?? variable);
  if (!key) {
    if (preset.keyOptional) return { source };
    throw new LegatoError("missing-key", `No API key for ${preset.name}/. Set ${variable}.`);
  }
  if (/[^\x20-\x7e]/.test(key)) {
    throw usage(
      `The key in ${source} holds a line break or another character that a header cannot carry. Copy it again.`,
    );
  }
  return { key, source };
}

export function checkHeaders(headers: Record<string, string>): Record<string, string> {
  const entries = Object.entries(headers).map(([name, value]) => {
    if (!/^[\w!#$%&'*+.^`|~-]+$/.test(name) || /[^\t\x20-\x7e]/.test(value)) {
      throw usage(`The header ${quoted(name)} holds a character that HTTP does not allow. Use printable ASCII.`);
    }
    return [name.toLowerCase(), value];
  });
  return Object.fromEntries(entries);
}

/** Fields that Legato must control: changing them would break the pairing of calls, the budget or the stream. */
const RESERVED_FIELDS = [
  "model",
  "messages",
  "system",
  "tools",
  "stream",
  "n",
  "max_tokens",
  "max_completion_tokens",
  "max_output_tokens",
  "input",
  "instructions",
  "previous_response_id",
  "conversation",
  "contents",
  "systemInstruction",
];

export function checkBody(body: JsonObject): JsonObject {
  const reserved = RESERVED_FIELDS.find((field) => field in body);
  if (!reserved) return body;
  const remedy = reserved.startsWith("max_") ? "Use maxOutputTokens instead." : "Remove it.";
  throw usage(`The extra request field "${reserved}" is one that Legato sets. ${remedy}`);
}

export function checkCount(name: string, value: number | undefined, least: number): number | undefined {
  if (value === undefined || (Number.isInteger(value) && value >= least)) return value;
  throw usage(`${name} is ${value}. Give a whole number of at least ${least}.`);
}
