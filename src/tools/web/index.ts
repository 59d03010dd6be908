import type { Tool } from "../../core/tool.ts";
import type { WebAccess } from "./access.ts";
import { fetchUrl } from "./fetch-url.ts";
import { type SearchSettings, webSearch } from "./web-search.ts";

export type { SearchSettings };

/** `fetch_url`, and `web_search` if a backend is configured. Throws a `usage` error for wrong search settings. */
export function webTools({ search, ...web }: WebAccess & { search?: SearchSettings }): Tool[] {
  return search ? [fetchUrl(web), webSearch(web, search)] : [fetchUrl(web)];
}
