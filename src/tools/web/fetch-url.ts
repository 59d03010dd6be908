import { messageOf, ToolError } from "../../core/errors.ts";
import { denied } from "../../core/refusals.ts";
import { oneLine } from "../../core/text.ts";
import type { ExecutingTool, Execution } from "../../core/tool.ts";
import { fetchWords } from "../../core/wording/web.ts";
import { authorityOf } from "../../policy/host-names.ts";
import { flatInput, string } from "../flat-input.ts";
import { limitsOf, statusFailure, usesNetwork, type WebAccess, withRequests } from "./access.ts";
import { htmlToText } from "./html.ts";
import { decodePage, mediaType } from "./page-text.ts";
import type { WebResponse } from "./request.ts";
import { type Address, addressOf } from "./url.ts";

const MOST_REDIRECTS = 10;
const ERROR_CHARS = 500;
const HEADERS = { Accept: "text/markdown, text/html;q=0.9, */*;q=0.8" };

export function fetchUrl(web: WebAccess): ExecutingTool<{ url: string }> {
  const { schema, validate } = flatInput({ url: string });
  return {
    ...usesNetwork("fetch_url"),
    schema,
    validate(args) {
      const input = validate(args);
      addressOf(input.url);
      return input;
    },
    effects: ({ url }) => [{ kind: "network", host: authorityOf(addressOf(url).endpoint) }],
    async execute({ url }, context) {
      const first = addressOf(url);
      const hosts = new Set<string>();
      const { at, response } = await withRequests(web, context, async (send) => {
        let at = first;
        for (let redirects = 0; redirects <= MOST_REDIRECTS; redirects++) {
          const response = await send({ ...at, headers: HEADERS }, isSameHost(first, at) ? "approved" : undefined);
          hosts.add(authorityOf(at.endpoint));
          if (response.location === undefined) return { at, response };
          at = redirectTarget(response.location, at.url);
          const access = web.boundaries.hostAccess(at.endpoint.host, at.endpoint.port, context.principal);
          if (access === "denied") {
            throw denied(fetchWords.redirectDenied(authorityOf(at.endpoint)));
          }
          if (access === "unlisted" && !isSameHost(first, at)) return { at, response: undefined };
        }
        throw new ToolError(fetchWords.tooManyRedirects(MOST_REDIRECTS));
      });

      const sideEffects = [...hosts].slice(1).map((host) => ({ kind: "network" as const, host }));
      if (!response)
        return { output: fetchWords.redirectsAway(at.url.href), summary: fetchWords.notFollowed, sideEffects };
      const notes = at === first ? [] : [fetchWords.redirected(at.url.href)];
      return { ...(await shown(response, at.url, notes, limitsOf(web).conversionMs)), sideEffects };
    },
  };
}

/** Another port is another service, except in the usual move from http to https. */
function isSameHost(first: Address, next: Address): boolean {
  const [from, to] = [first.endpoint, next.endpoint];
  const isUpgrade = from.port === 80 && to.port === 443 && next.url.protocol === "https:";
  return from.host === to.host && (from.port === to.port || isUpgrade);
}

function redirectTarget(location: string, base: URL): Address {
  try {
    return addressOf(location, base);
  } catch (error) {
    throw new ToolError(fetchWords.badRedirect(messageOf(error)));
  }
}

async function shown(response: WebResponse, url: URL, notes: string[], conversionMs: number): Promise<Execution> {
  const { status, headers, bytes, cut } = response;
  const contentType = headers["content-type"] ?? "";
  const page = await decodePage(bytes, contentType);
  const text = page?.isHtml ? await htmlToText(page.text, url, conversionMs) : page?.text;
  if (status >= 300) throw statusFailure(status, oneLine(text ?? "", ERROR_CHARS));
  if (text === undefined) throw new ToolError(fetchWords.binary(oneLine(mediaType(contentType), 100)));
  const lines = [...notes, text || fetchWords.empty, ...(cut ? [fetchWords.cut(bytes.length)] : [])];
  return { output: lines.join("\n"), summary: fetchWords.fetched(bytes.length) };
}
