import { createRequire } from "node:module";
import type { ParseError } from "jsonc-parser";
import type { Environment } from "../../core/environment.ts";
import { LegatoError } from "../../core/errors.ts";
import { Field, type KeyPath } from "../../core/field.ts";
import { isObject } from "../../core/json.ts";
import { plainText } from "../../workspace/input-files.ts";
import { MCP_LIMITS } from "./limits.ts";
import { printable } from "./printable.ts";
import { checkServer, type McpServer, secretsOf } from "./servers.ts";

interface McpConfig {
  servers: Record<string, McpServer>;
  warnings: string[];
  /** Header and environment values to mask, by the name that stands in for each. */
  secrets: Record<string, string>;
}

const LARGEST_BYTES = 256 * 1024;
const DEEPEST = 32;
const WRAPPER = /^(mcp|((mcp|context)[-_.]?)?servers)$/i;

/** Throws if the file is broken as a whole. One server's mistake is a warning, and leaves the others working. */
export function readMcpConfig(source: { path: string; bytes: Uint8Array }, env: Environment): McpConfig {
  const root = parse(source.path, source.bytes);
  const entries = serversIn(root);
  if (entries.length > MCP_LIMITS.servers) root.fail(`there are more than ${MCP_LIMITS.servers} servers. Use fewer.`);

  const servers = new Map<string, McpServer>();
  const warnings: string[] = [];
  const secrets: Record<string, string> = {};
  if (entries.length === 0 && root.entries().length > 0 && sectionsOf(root).length === 0) {
    warnings.push(`${root.place}: no MCP server is named. List them under "mcpServers".`);
  }
  for (const [name, field] of entries) {
    try {
      const server = checkServer(field, (text, where) => expand(text, where, env));
      if (!server) continue;
      servers.set(name, server);
      Object.assign(secrets, secretsOf(name, server));
    } catch (error) {
      if (!(error instanceof LegatoError)) throw error;
      warnings.push(printable(`MCP server ${printable(name, 60)} is left out: ${error.message}`, 1000));
    }
  }
  return { servers: Object.fromEntries(servers), warnings, secrets };
}

/** Each server as the file has it, with no variable expanded. */
export function writtenServers(source: { path: string; bytes: Uint8Array }): [name: string, server: unknown][] {
  return serversIn(parse(source.path, source.bytes)).map(([name, { value }]) => [name, value]);
}

/** Under any client's wrapper, or else with none, as plugins write the file. */
function serversIn(root: Field): [string, Field][] {
  if (!isObject(root.value)) root.fail('the file must hold an object, as in { "mcpServers": {} }.');
  const sections = sectionsOf(root);
  if (sections.length > 0) return sections.flatMap((section) => (section.value === null ? [] : section.entries()));
  const objects = root.entries().filter(([, { value }]) => isObject(value));
  return objects.some(([, field]) => isServer(field)) ? objects : [];
}

function sectionsOf(parent: Field): Field[] {
  const wrappers = parent.entries().filter(([key, field]) => WRAPPER.test(key) && !isServer(field));
  // Beside a list of servers, some clients keep their own switches under "mcp".
  const named = wrappers.filter(([key]) => key.toLowerCase() !== "mcp").map(([, field]) => field);
  if (named.length > 0) return named;
  return wrappers.flatMap(([, field]) => {
    const inner = isObject(field.value) ? sectionsOf(field) : [];
    return inner.length > 0 ? inner : field;
  });
}

function isServer({ value }: Field): boolean {
  const targets = isObject(value) ? [value.command, value.url, value.serverUrl, value.httpUrl] : [];
  return targets.some((target) => typeof target === "string" || Array.isArray(target));
}

export function expand(text: string, field: Field, env: Environment): string {
  return text.replace(/\$\{(?:env:)?(\w+)(?::-([^{}]*))?\}|\$\{input:/g, (_whole, name?: string, fallback?: string) => {
    if (!name) return field.fail("it asks for an editor's input. Name an environment variable instead.");
    const value = Object.hasOwn(env, name) ? env[name] : undefined;
    if (fallback !== undefined) return value || fallback;
    return value ?? field.fail(`the variable ${name} is not set. Set it, or write \${${name}:-default}.`);
  });
}

function parse(file: string, bytes: Uint8Array): Field {
  if (bytes.length > LARGEST_BYTES) {
    throw new LegatoError("usage", `${file} is over the limit of 256 KB. Make it smaller.`);
  }
  const json = createRequire(import.meta.url)("jsonc-parser") as typeof import("jsonc-parser");
  const text = plainText(bytes, file);
  const placeAt = (offset: number) => `${file}:${text.slice(0, offset).split("\n").length}`;
  const fail = (offset: number, cause: string): never => {
    throw new LegatoError("usage", `${placeAt(offset)}: ${cause}`);
  };

  const fence = text.search(/^```/m);
  if (fence >= 0) fail(fence, "this is a Markdown fence. Remove it, and the one at the end.");

  let depth = 0;
  const enter = (offset: number) => {
    if (++depth > DEEPEST) fail(offset, `it is nested more than ${DEEPEST} deep. Flatten it.`);
  };
  const leave = () => void depth--;
  json.visit(text, { onObjectBegin: enter, onArrayBegin: enter, onObjectEnd: leave, onArrayEnd: leave });

  const errors: ParseError[] = [];
  const tree = json.parseTree(text, errors, { allowTrailingComma: true, allowEmptyContent: true });
  const [error] = errors;
  if (error) {
    const cause = json.printParseErrorCode(error.error).replace(/\B[A-Z]/g, " $&");
    const remedy = /[“”‘’']/.test(text.charAt(error.offset)) ? "Use straight double quotes" : "Correct it";
    fail(error.offset, `this is not valid JSON (${cause.toLowerCase()}). ${remedy}.`);
  }
  const placeOf = (path: KeyPath) => placeAt((tree && json.findNodeAtLocation(tree, path)?.offset) ?? 0);
  return new Field(tree ? json.getNodeValue(tree) : {}, placeOf);
}
