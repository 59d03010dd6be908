import { SHORTEST_GUESS } from "../../core/credentials.ts";
import type { Field } from "../../core/field.ts";
import { didYouMean } from "../../core/suggestion.ts";
import { looksSecret } from "../../workspace/sandbox/environment.ts";
import { withoutScheme } from "../lock/secrets.ts";
import { type AuthProvider, checkAuthProvider, checkOAuth, type OAuthSettings } from "./oauth/settings.ts";
import { printable } from "./printable.ts";
import { checkGrant } from "./sandbox.ts";

export interface StdioServer {
  type?: "stdio";
  command: string;
  args?: string[];
  env?: Record<string, string>;
  cwd?: string;
  /** Runs the server in the sandbox, with only these folders and hosts, and only the variables in `env`. */
  sandbox?: { read?: string[]; write?: string[]; hosts?: string[] };
}

export interface HttpServer {
  type?: "http";
  url: string;
  headers?: Record<string, string>;
  /** How to sign in, if the server asks. `false` never does. On a Legato server, setting it has each user connect. */
  oauth?: boolean | OAuthSettings;
  /** In the library: gives the tokens in Legato's place. */
  authProvider?: AuthProvider;
}

export type McpServer = StdioServer | HttpServer;

const KEYS = ["type", "command", "args", "env", "cwd", "sandbox", "url", "headers", "disabled"];
const HTTP_TYPES = ["http", "streamable-http", "streamableHttp", "streamable_http", "remote"];
const STDIO_TYPES = ["stdio", "local"];

type Keys = Partial<Record<string, Field>>;
/** Reads a value as text, with its variables expanded. */
type TextReader = (field: Field) => string;

/** Nothing if the server is switched off. No message shows a value, which may be a credential. */
export function checkServer(server: Field, expand = (text: string, _field: Field) => text): McpServer | undefined {
  const present = server.entries().filter(([, field]) => field.value !== null);
  const given: Keys = Object.fromEntries(present);
  if (given.disabled?.flag() || given.enabled?.value === false) return undefined;
  for (const [key, field] of present) {
    // Other clients keep keys of their own here, so only a near miss is taken for a mistake.
    const hint = !KEYS.includes(key) && didYouMean(key, KEYS);
    if (hint) field.fail(`unknown key ${printable(key, 40)}. ${hint}`);
  }

  const text: TextReader = (field) => {
    if (!["string", "number", "boolean"].includes(typeof field.value)) field.fail(`${field.name} must be text.`);
    const value = expand(String(field.value), field);
    return value.includes("\0") ? field.fail(`${field.name} holds a NUL character. Remove it.`) : value;
  };
  const sandbox = checkGrant(server, expand);
  const url = given.url ?? given.serverUrl ?? given.httpUrl;
  if (given.type?.value === "sse") {
    given.type.fail('the old SSE transport is not supported. Use "type": "http" and its Streamable HTTP url.');
  }
  if (given.command && url) server.fail("it has both a command and a url. Keep one.");
  const type = given.type?.choice([...STDIO_TYPES, ...HTTP_TYPES]) ?? (url ? "http" : "stdio");
  if (STDIO_TYPES.includes(type)) return { ...stdioServerIn(server, given, text), ...(sandbox && { sandbox }) };
  if (!url) return server.fail("it needs a url.");
  if (sandbox) server.fail("only a server that is started by a command can be confined. Remove sandbox.");
  return httpServerIn(url, given, text);
}

function stdioServerIn(server: Field, { command, args, env, environment, cwd }: Keys, text: TextReader): StdioServer {
  const words = command && (Array.isArray(command.value) ? command.items() : [command]);
  const [program = "", ...leading] = words?.map(text) ?? [];
  if (program.trim() === "") return server.fail('it needs a command, or "type": "http" and a url.');
  if (args && !Array.isArray(args.value)) args.fail("args must be a list, with one entry for each argument.");
  return {
    command: program.trim(),
    args: [...leading, ...(args?.items().map(text) ?? [])],
    env: pairsIn(env ?? environment, text, /^[^=\p{Cc}]+$/u),
    ...(cwd && { cwd: text(cwd) }),
  };
}

function httpServerIn(url: Field, { headers, oauth, authProvider }: Keys, text: TextReader): HttpServer {
  return {
    type: "http",
    url: checkUrl(text(url), url),
    headers: pairsIn(headers, text, /^[\w!#$%&'*+.^`|~-]+$/, /^[\t -~]*$/),
    ...(oauth && { oauth: checkOAuth(oauth, text) }),
    ...(authProvider && { authProvider: checkAuthProvider(authProvider) }),
  };
}

function pairsIn(field: Field | undefined, text: TextReader, legalName: RegExp, legalValue = /^/) {
  if (field && typeof field.value !== "object") field.fail(`${field.name} must map names to values.`);
  const entries = (field?.entries() ?? []).map(([name, entry]) => {
    if (!legalName.test(name)) entry.fail(`one of the names under ${field?.name} is not legal. Correct it.`);
    const value = text(entry);
    if (!legalValue.test(value)) entry.fail(`${name} holds a line break or a character beyond ASCII. Remove it.`);
    return [name, value] as const;
  });
  return Object.fromEntries(entries);
}

function checkUrl(text: string, field: Field): string {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (!url || !/^https?:$/.test(url.protocol)) return field.fail("url must start with http:// or https://.");
  if (url.username || url.password) field.fail("url holds a user name or password. Send an Authorization header.");
  return url.href;
}

/** The values that look like credentials. Masking the rest would blot out words such as "production". */
export function secretsOf(name: string, server: McpServer): Record<string, string> {
  const secrets = Object.entries(("url" in server ? valuesSentTo(server) : server.env) ?? {})
    // A git setting is often a header with a token in it.
    .filter(([key, value]) => looksSecret(key.replaceAll("-", "_"), value) || key.startsWith("GIT_CONFIG_VALUE_"))
    .map(([key, value]) => [`${name}.${key}`, withoutScheme(value)] as const)
    .filter(([, value]) => value.length >= SHORTEST_GUESS);
  return Object.fromEntries(secrets);
}

function valuesSentTo({ url, headers, oauth }: HttpServer): Record<string, string> {
  const { clientSecret = "", privateKey = "" } = typeof oauth === "object" ? oauth : {};
  const query = Object.fromEntries(new URL(url).searchParams);
  return { ...query, ...headers, client_secret: clientSecret, private_key: privateKey };
}
