import { messageOf } from "../../core/errors.ts";
import { printable } from "../mcp/printable.ts";
import { addressOf } from "../web/url.ts";

export const isUrl = (location: string) => /^https?:\/\//i.test(location);

/** A document's path or URL, for messages. A query or a login may hold a token. */
export function labelOf(location: string): string {
  return printable(isUrl(location) ? location.replace(/\?.*/s, "").replace(/\/\/[^/]*@/, "//") : location, 300);
}

export function baseUrlProblem(url: string): string | undefined {
  try {
    addressOf(url);
    return /[?#]/.test(url) ? "It cannot have a query or a fragment." : undefined;
  } catch (error) {
    return messageOf(error);
  }
}
