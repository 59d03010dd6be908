import { isObject } from "../../core/json.ts";

export const MOST_RESULTS = 8;

export interface SearchBackend {
  /** Absent if the user runs the service. */
  url?: string;
  /** Where the key is by default, if the service needs one. */
  keyVariable?: string;
  /** Follows the URL, unless that ends in it already. */
  path: string;
  request(query: string): { parameters?: Record<string, string>; json?: object };
  keyHeaders(key: string): Record<string, string>;
  /** A list of objects with `title`, `url` and the field that `snippet` names, if the answer is sound. */
  results(answer: Record<string, unknown>): unknown;
  snippet: string;
  snippetIsHtml?: boolean;
}

const bearer = (key: string) => ({ Authorization: `Bearer ${key}` });

export const searchBackends = {
  searxng: {
    path: "/search",
    request: (q) => ({ parameters: { q, format: "json" } }),
    // It has no keys of its own, but a reverse proxy in front of it may.
    keyHeaders: bearer,
    results: (answer) => answer.results,
    snippet: "content",
  },
  brave: {
    url: "https://api.search.brave.com",
    keyVariable: "BRAVE_API_KEY",
    path: "/res/v1/web/search",
    request: (q) => ({ parameters: { q, count: String(MOST_RESULTS) } }),
    keyHeaders: (key) => ({ "X-Subscription-Token": key }),
    // `web` is left out when nothing was found.
    results: (answer) => (isObject(answer.web) ? answer.web.results : answer.type === "search" && []),
    snippet: "description",
    snippetIsHtml: true,
  },
  tavily: {
    url: "https://api.tavily.com",
    keyVariable: "TAVILY_API_KEY",
    path: "/search",
    request: (query) => ({ json: { query, max_results: MOST_RESULTS } }),
    keyHeaders: bearer,
    results: (answer) => answer.results,
    snippet: "content",
  },
} satisfies Record<string, SearchBackend>;
