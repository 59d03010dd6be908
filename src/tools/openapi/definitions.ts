import { digest } from "../../core/digest.ts";
import type { JsonObject } from "../../core/json.ts";
import { head, listOf, plural } from "../../core/text.ts";
import type { ToolContext } from "../../core/tool.ts";
import { openApiNotes } from "../../core/wording/openapi.ts";
import { authorityOf } from "../../policy/host-names.ts";
import type { AnyToolDefinition } from "../define-tool.ts";
import { printable } from "../mcp/printable.ts";
import { addressOf } from "../web/url.ts";
import { type Caller, call, onlyReads } from "./call.ts";
import { type ApiDocument, itemsOf, refusal, textOf, Unusable } from "./document.ts";
import { inputSchemaOf, lazilyCompiled } from "./input.ts";
import { OPENAPI_LIMITS } from "./limits.ts";
import { type Choice, choose, type LeftOut, type Listed, listOperations } from "./listing.ts";
import { type Operation, operationOf } from "./operation.ts";
import { requestOf } from "./request.ts";
import { refuseOtherRoute } from "./routes.ts";
import { schemesOf } from "./security.ts";
import { documentServer, serverOf } from "./servers.ts";

const MOST_REASONS = 10;
const MOST_NAMED = 5;

export interface Api extends Choice {
  name: string;
  /** The user's own, in place of the document's server. */
  baseUrl?: string;
  /** The name of a secret, by security scheme. */
  credentials: ReadonlyMap<string, string>;
  secretsOf(context: ToolContext): Readonly<Record<string, string>>;
}

/** A tool for each chosen operation, and lines that say which were left out. Throws if there is no tool at all. */
export function definitionsOf(document: ApiDocument, api: Api): { tools: AnyToolDefinition[]; notes: string[] } {
  const { label, root } = document;
  const usual = documentServer(document);
  const base = api.baseUrl === undefined ? usual : new URL(api.baseUrl);
  const { listed, leftOut } = listOperations(document, api.name);
  if (listed.length + leftOut.length === 0)
    throw refusal(label, "has no operations under paths. Give another document.");
  if (!base) throw refusal(label, "does not give its server's whole URL. Set baseUrl.");
  const schemes = schemesOf(document);
  const ids = schemes.map(({ id }) => id);
  const stray = [...api.credentials.keys()].find((id) => !ids.includes(id));
  if (stray)
    throw refusal(label, `has no security scheme ${stray} that can be used. It has: ${listOf(ids) || "none"}.`);
  // A document that never says where its schemes apply means them for every operation.
  const saysWhere = root.security !== undefined || listed.some(({ operation }) => operation.security !== undefined);
  const security = saysWhere ? root.security : ids.map((id) => ({ [id]: [] }));
  const spend = budget(label);

  const tools = choose(listed, api, api.name, label).flatMap((each) => {
    try {
      const { operation, schemas } = operationOf(document, each, baseOf(each, base, usual), { schemes, security });
      return definitionOf(each, operation, inputSchemaOf(document, operation, schemas, spend), api, listed);
    } catch (error) {
      if (!(error instanceof Unusable)) throw error;
      leftOut.push({ what: `${each.method} ${each.path}`, why: error.message });
      return [];
    }
  });
  const notes = notesOn(leftOut);
  if (tools.length === 0) throw refusal(label, `has no operation that can be used. ${notes[0]}`);
  return { tools, notes };
}

/** An operation may have a server of its own. It can move the path, but never the host that the user was shown. */
function baseOf({ operation, shared }: Listed, base: URL, usual: URL | undefined): URL {
  const servers = [operation.servers, shared.servers].find((list) => itemsOf(list).length > 0);
  if (!servers) return base;
  const own = serverOf(servers, (usual ?? base).href);
  if (own?.href === usual?.href) return base;
  if (own && [base.origin, usual?.origin].includes(own.origin)) return new URL(base.origin + own.pathname);
  throw new Unusable(
    `it is on another server${own ? `, ${own.origin}` : ""}. Add the document again with that baseUrl`,
  );
}

function definitionOf(
  listed: Listed,
  operation: Operation,
  schema: JsonObject,
  api: Api,
  all: Listed[],
): AnyToolDefinition {
  const { method, url } = operation;
  const description = descriptionOf(listed);
  const host = authorityOf(addressOf(new URL(url).origin).endpoint);
  const callerOf = (context: ToolContext): Caller => ({
    secretOf(scheme) {
      const name = api.credentials.get(scheme);
      return name === undefined ? undefined : { name, value: api.secretsOf(context)[name] };
    },
    isConfigured: api.baseUrl !== undefined,
  });
  return {
    name: listed.name,
    // A call that waits for approval must not run against another address or shape than it was written for.
    version: digest(JSON.stringify([operation, schema])).slice(0, 12),
    description,
    inputSchema: lazilyCompiled(schema, (input) => refuseOtherRoute(requestOf(operation, input).url, listed, all)),
    source: "openapi",
    // Listing a host lets `network` calls through in auto mode, which must not be enough for a write.
    risk: onlyReads(method) ? "network" : "critical",
    parallelSafe: onlyReads(method),
    // HTTP promises that every other method has the same effect however often it is sent.
    recovery: method === "POST" || method === "PATCH" ? "never" : "repeat",
    // Past the call's own limit, which knows whether the request was sent.
    timeoutMs: 2 * OPENAPI_LIMITS.callMs,
    effects: () => [{ kind: "network", host }],
    // The arguments stay as they are, since redaction would not recognise them once encoded into a URL.
    preview: (input) =>
      `${method} ${url}${operation.fixedQuery && `?${operation.fixedQuery}`}\n${JSON.stringify(input, null, 2)}`,
    execute: (input, context) => call(operation, input, context, callerOf(context)),
  };
}

function descriptionOf({ method, path, operation: { summary, description, deprecated } }: Listed): string {
  const lines = [
    `${method} ${path}`,
    deprecated === true ? openApiNotes.deprecated : "",
    textOf(summary),
    textOf(description),
  ];
  const distinct = new Set(lines.map((line) => line.trim()).filter(Boolean));
  return head([...distinct].join("\n"), OPENAPI_LIMITS.descriptionChars);
}

/** Each tool is bounded, and so are all of them together. */
function budget(label: string): (subschemas: number, chars: number) => void {
  const left = { subschemas: OPENAPI_LIMITS.allSubschemas, chars: OPENAPI_LIMITS.allSchemaChars };
  return (subschemas, chars) => {
    left.subschemas -= subschemas;
    left.chars -= chars;
    if (left.subschemas >= 0 && left.chars >= 0) return;
    throw refusal(
      label,
      "has schemas that are too large to write out for every operation. Choose some with tags or operations.",
    );
  };
}

/** One line for each reason. */
function notesOn(leftOut: LeftOut[]): string[] {
  const byReason = new Map<string, string[]>();
  for (const { what, why } of leftOut) if (!byReason.get(why)?.push(what)) byReason.set(why, [what]);
  const notes = [...byReason].slice(0, MOST_REASONS).map(([why, all]) => {
    const named = all.slice(0, MOST_NAMED).map((what) => printable(what, 120));
    const more = all.length > MOST_NAMED ? ` and ${all.length - MOST_NAMED} more` : "";
    return `Left out ${named.join(", ")}${more}: ${printable(why, 400)}.`;
  });
  const untold = [...byReason.values()].slice(MOST_REASONS).flat().length;
  return untold > 0 ? [...notes, `Left out ${plural(untold, "more operation")}, for other reasons.`] : notes;
}
