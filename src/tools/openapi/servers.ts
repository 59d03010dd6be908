import type { Json } from "../../core/json.ts";
import { type ApiDocument, itemsOf, objectOf, textOf } from "./document.ts";
import { baseUrlProblem } from "./urls.ts";

/** The first server of a list, with its variables at their defaults. Nothing if that is no whole HTTP URL. */
export function serverOf(servers: Json | undefined, relativeTo: string | undefined): URL | undefined {
  const { url, variables } = objectOf(itemsOf(servers)[0]);
  const filled = (textOf(url) || "/").replace(/\{([^{}]*)\}/g, (whole, name: string) =>
    textOf(objectOf(objectOf(variables)[name]).default ?? whole),
  );
  // A file has no scheme to lend to a URL that starts with `//`.
  const whole = filled.startsWith("//") && !relativeTo ? `https:${filled}` : filled;
  if (/[{}]/.test(whole) || !URL.canParse(whole, relativeTo)) return undefined;
  const server = new URL(whole, relativeTo);
  return baseUrlProblem(server.href) ? undefined : server;
}

/** Where the document says that its API is. Some say so only on each path or operation, and then the first counts. */
export function documentServer({ root, url }: ApiDocument): URL | undefined {
  const [first] = Object.values(objectOf(root.paths));
  const own = [first, ...Object.values(objectOf(first))].map((holder) => objectOf(holder).servers).find(Boolean);
  return serverOf(root.servers, url) ?? (own ? serverOf(own, url) : undefined);
}
