import { SHORTEST_GUESS } from "../../core/credentials.ts";
import type { Field } from "../../core/field.ts";
import { suggestion } from "../../core/suggestion.ts";
import { withoutSecrets } from "../../workspace/sandbox/environment.ts";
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

/** Nothing if the server is switched off. No message shows a value, which may be a credential. */
export function checkServer(server: Field, expand = (text: string, _field: Field) => text): McpServer | undefined {
  const given = Object.fromEntries(server.entries().filter(([, field]) => field.value !== null));
  if (given.disabled?.flag() || given.enabled?.value === false) return undefined;
  for (const [key, field] of Object.entries(given)) {
    // Other clients keep keys of their own here, so only a near miss is taken for a mistake.
    const hint = KEYS.includes(key) ? "" : suggestion(key, KEYS);
    if (hint.startsWith("Did you mean")) field.fail(`unknown key ${printable(key, 40)}. ${hint}`);
  }

  const text = (field: Field) => {
    if (!["string", "number", "boolean"].includes(typeof field.value)) field.fail(`${field.name} must be text.`);
    const value = expand(String(field.value), field);
    return value.includes("\0") ? field.fail(`${field.name} holds a NUL character. Remove it.`) : value;
  };
  const pairs = (field: Field | undefined, legalName: RegExp, legalValue = /^/) => {
    if (field && typeof field.value !== "object") field.fail(`${field.name} must map names to values.`);
    const entries = (field?.entries() ?? []).map(([name, entry]) => {
      if (!legalName.test(name)) entry.fail(`one of the names under ${field?.name} is not legal. Correct it.`);
      const value = text(entry);
      if (!legalValue.test(value)) entry.fail(`${name} holds a line break or a character beyond ASCII. Remove it.`);
      return [name, value] as const;
    });
    return Object.fromEntries(entries);
  };

  const { command, args, cwd } = given;
  const sandbox = checkGrant(server, expand);
  const url = given.url ?? given.serverUrl ?? given.httpUrl;
  if (given.type?.value === "sse") {
    given.type.fail('the old SSE transport is not supported. Use "type": "http" and its Streamable HTTP url.');
  }
  if (command && url) server.fail("it has both a command and a url. Keep one.");
  const type = given.type?.choice([...STDIO_TYPES, ...HTTP_TYPES]) ?? (url ? "http" : "stdio");
  if (HTTP_TYPES.includes(type)) {
    if (!url) return server.fail("it needs a url.");
    if (sandbox) server.fail("only a server that is started by a command can be confined. Remove sandbox.");
    const headers = pairs(given.headers, /^[\w!#$%&'*+.^`|~-]+$/, /^[\t -~]*$/);
    return {
      ...{ type: "http", url: checkUrl(text(url), url), headers },
      ...(given.oauth && { oauth: checkOAuth(given.oauth, text) }),
      ...(given.authProvider && { authProvider: checkAuthProvider(given.authProvider) }),
    };
  }
  const words = command && (Array.isArray(command.value) ? command.items() : [command]);
  const [program = "", ...leading] = words?.map(text) ?? [];
  if (program.trim() === "") return server.fail('it needs a command, or "type": "http" and a url.');
  if (args && !Array.isArray(args.value)) args.fail("args must be a list, with one entry for each argument.");
  return {
    command: program.trim(),
    args: [...leading, ...(args?.items().map(text) ?? [])],
    env: pairs(given.env ?? given.environment, /^[^=\p{Cc}]+$/u),
    ...(cwd && { cwd: text(cwd) }),
    ...(sandbox && { sandbox }),
  };
}

function checkUrl(text: string, field: Field): string {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (!url || !/^https?:$/.test(url.protocol)) return field.fail("url must start with http:// or https://.");
  if (url.username || url.password) field.fail("url holds a user name or password. Send an Authorization header.");
  return url.href;
}

/** The values that look like credentials. Masking the rest would blot out words such as "production". */
export function secretsOf(name: string, server: McpServer): Record<string, string> {
  const { clientSecret = "", privateKey = "" } =
    ("url" in server && typeof server.oauth === "object" && server.oauth) || {};
  const oauth = { client_secret: clientSecret, private_key: privateKey };
  const values =
    "url" in server
      ? { ...Object.fromEntries(new URL(server.url).searchParams), ...server.headers, ...oauth }
      : server.env;
  const secrets = Object.entries(values ?? {})
    .filter(([key, value]) => Object.keys(withoutSecrets({ [key.replaceAll("-", "_")]: value })).length === 0)
    .map(([key, value]) => [`${name}.${key}`, value.replace(/^(Bearer|Basic|Token) +/i, "")] as const)
    .filter(([, value]) => value.length >= SHORTEST_GUESS);
  return Object.fromEntries(secrets);
}
