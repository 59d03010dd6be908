import { invalid } from "../../core/refusals.ts";
import { fetchWords } from "../../core/wording/web.ts";
import { type Endpoint, endpointOf } from "../../workspace/network/host.ts";

const LONGEST_URL = 8192;

/** A URL that may be requested, and where it leads. */
export interface Address {
  url: URL;
  endpoint: Endpoint;
}

/** Throws an `invalid` ToolError that says what is wrong. */
export function addressOf(written: string, base?: URL): Address {
  if (written.length > LONGEST_URL) throw invalid(fetchWords.urlTooLong(LONGEST_URL));
  if (!URL.canParse(written, base?.href)) throw invalid(fetchWords.badUrl);
  const url = new URL(written, base);
  if (url.protocol !== "http:" && url.protocol !== "https:") throw invalid(fetchWords.badScheme);
  if (url.username || url.password) throw invalid(fetchWords.credentials);
  const endpoint = endpointOf(url);
  if (!endpoint) throw invalid(fetchWords.badUrl);
  return { url, endpoint };
}
