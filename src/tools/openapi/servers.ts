import type { Json } from "../../core/json.ts";
import { type ApiDocument, itemsOf, objectOf, textOf } from "./document.ts";
import { baseUrlProblem } from "./urls.ts";

/** The first server of a list, with its variables at their defaults. Nothing if that is no whole HTTP URL. */
export function serverOf(servers: Json | undefined, relativeTo: string | undefined): URL | undefined {
  const { url, variables } = objectOf(itemsOf(servers)[0]);
  const filled = (textOf(url) || "/").replace(/\{([^{}]*)\}/g, (whole, name: string) =>
    textOf(objectOf(objectOf(variables)[name]).default ?? whole),
  );
  if (/[{}]/.test(filled) || !URL.canParse(filled, relativeTo)) return undefined;
  const server = new URL(filled, relativeTo);
  return baseUrlProblem(server.href) ? undefined : server;
}

/** Where the document says that its API is. */
export function documentServer({ root, url }: ApiDocument): URL | undefined {
  return serverOf(root.servers, url);
}
