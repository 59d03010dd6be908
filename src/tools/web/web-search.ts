import { LegatoError, messageOf, ToolError } from "../../core/errors.ts";
import { isObject, parseJson } from "../../core/json.ts";
import { invalid } from "../../core/refusals.ts";
import { oneLine } from "../../core/text.ts";
import type { ExecutingTool } from "../../core/tool.ts";
import { toolSummaries } from "../../core/wording/tools.ts";
import { webSearchWords } from "../../core/wording/web.ts";
import { authorityOf } from "../../policy/host-names.ts";
import { flatInput, string } from "../flat-input.ts";
import { limitsOf, statusFailure, usesNetwork, type WebAccess, withRequests } from "./access.ts";
import { htmlToText } from "./html.ts";
import type { WebRequest, WebResponse } from "./request.ts";
import { MOST_RESULTS, type SearchBackend, searchBackends } from "./search-backends.ts";
import { type Address, addressOf } from "./url.ts";

const LONGEST_QUERY = 400;
const SNIPPET_CHARS = 500;

export interface SearchSettings {
  /** `searxng`, `brave` or `tavily`. */
  backend: string;
  /** Needed for searxng. For the others it replaces the service's own address. */
  url?: string;
  /** The environment variable that holds the key. */
  keyVariable?: string;
}

export function webSearch(web: WebAccess, settings: SearchSettings): ExecutingTool<{ query: string }> {
  const backend = backendOf(settings);
  const address = serviceAddress(backend, settings);
  const keyVariable = settings.keyVariable ?? backend.keyVariable;
  const { schema, validate } = flatInput({ query: string });

  function failure({ status, location }: WebResponse): ToolError {
    // The key must not follow a redirect, and an error's text is left out because it may quote part of the key.
    if (location !== undefined) return new ToolError(webSearchWords.redirects);
    if (status === 403 && settings.backend === "searxng") return new ToolError(webSearchWords.jsonDisabled);
    if (keyVariable && [401, 403, 422].includes(status))
      return new ToolError(webSearchWords.keyRefused(status, keyVariable));
    return statusFailure(status, "");
  }

  async function described(result: Record<string, unknown>, key: string | undefined): Promise<string> {
    const field = (name: string) => (typeof result[name] === "string" ? result[name] : "");
    const written = field(backend.snippet);
    const snippet = backend.snippetIsHtml
      ? await htmlToText(written, address.url, limitsOf(web).conversionMs)
      : written;
    // Masked before it is shortened, which could leave half a key.
    const line = (text: string, chars: number) =>
      oneLine(key ? text.replaceAll(key, webSearchWords.hiddenKey) : text, chars);
    return [line(field("title"), 200), line(field("url"), 1500), line(snippet, SNIPPET_CHARS)]
      .filter(Boolean)
      .join("\n");
  }

  return {
    ...usesNetwork("web_search"),
    schema,
    validate(args) {
      const query = validate(args).query.trim();
      if (query && query.length <= LONGEST_QUERY) return { query };
      throw invalid(webSearchWords.badQuery(LONGEST_QUERY));
    },
    effects: () => [{ kind: "network", host: authorityOf(address.endpoint) }],
    async execute({ query }, context) {
      const key = keyVariable ? keyIn(web, keyVariable) : undefined;
      const asked = requestFor(backend, address, query, key);
      const response = await withRequests(web, context, (send) => send(asked, "configured"));
      if (response.status !== 200) throw failure(response);
      const results = resultsIn(backend, response.bytes);
      const entries = await Promise.all(results.map((result) => described(result, key)));
      return {
        output: entries.join("\n\n") || webSearchWords.nothing,
        summary: toolSummaries.found(entries.length, false),
        fields: results.flatMap(({ url }) => (key && String(url).includes(key) ? [] : String(url))),
      };
    },
  };
}

function backendOf({ backend }: SearchSettings): SearchBackend {
  if (Object.hasOwn(searchBackends, backend)) return searchBackends[backend as keyof typeof searchBackends];
  const known = Object.keys(searchBackends).join(", ");
  throw new LegatoError("usage", `There is no search backend ${JSON.stringify(backend)}. Use one of ${known}.`);
}

function serviceAddress(backend: SearchBackend, settings: SearchSettings): Address {
  const written = settings.url ?? backend.url;
  if (!written) throw new LegatoError("usage", `The ${settings.backend} search backend has no address. Set its url.`);
  try {
    const address = addressOf(written);
    const path = address.url.pathname.replace(/\/$/, "");
    address.url.pathname = path.endsWith(backend.path) ? path : path + backend.path;
    return address;
  } catch (error) {
    throw new LegatoError("usage", `The search backend's url cannot be used. ${messageOf(error)}`);
  }
}

function keyIn({ env }: WebAccess, variable: string): string {
  const key = env[variable]?.trim();
  if (!key) throw new ToolError(webSearchWords.noKey(variable));
  if (!/^[!-~]+$/.test(key)) throw new ToolError(webSearchWords.badKey(variable));
  return key;
}

function requestFor(backend: SearchBackend, address: Address, query: string, key: string | undefined): WebRequest {
  const { parameters = {}, json } = backend.request(query);
  const url = new URL(address.url);
  for (const [name, value] of Object.entries(parameters)) url.searchParams.set(name, value);
  const headers = {
    Accept: "application/json",
    ...(json && { "Content-Type": "application/json" }),
    ...(key && backend.keyHeaders(key)),
  };
  return { url, endpoint: address.endpoint, headers, body: json && JSON.stringify(json) };
}

function resultsIn(backend: SearchBackend, bytes: Buffer): Record<string, unknown>[] {
  const answer = parseJson(new TextDecoder().decode(bytes));
  const results = isObject(answer) && backend.results(answer);
  if (!Array.isArray(results)) throw new ToolError(webSearchWords.unreadable);
  return results.filter((result) => isObject(result) && typeof result.url === "string").slice(0, MOST_RESULTS);
}
