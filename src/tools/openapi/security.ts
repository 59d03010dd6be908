import { ToolError } from "../../core/errors.ts";
import type { Json } from "../../core/json.ts";
import { openApiWords } from "../../core/wording/openapi.ts";
import { type ApiDocument, itemsOf, objectOf, textOf, Unusable } from "./document.ts";
import { HEADER_VALUE, isReservedHeader, TOKEN } from "./headers.ts";

/** One way to prove who is calling. */
export interface Scheme {
  /** Its key under `securitySchemes`. */
  id: string;
  kind: "key" | "bearer" | "basic";
  in: "header" | "query" | "cookie";
  /** Of the header, the query parameter or the cookie. */
  name: string;
}

export interface Credential extends Pick<Scheme, "in" | "name"> {
  value: string;
}

/** A secret's name, and its value if it is set. */
export type SecretOf = (scheme: string) => { name: string; value: string | undefined } | undefined;

const AUTHORIZATION = { in: "header", name: "Authorization" } as const;

/** Those that can be sent. Many APIs take a token without saying so, so a document that names none gets `bearer`. */
export function schemesOf({ root, resolve }: ApiDocument): Scheme[] {
  const declared = Object.entries(objectOf(objectOf(root.components).securitySchemes));
  if (declared.length === 0) return [{ id: "bearer", kind: "bearer", ...AUTHORIZATION }];
  return declared.flatMap(([id, given]): Scheme[] => {
    try {
      const { type, scheme, in: place, name } = resolve(given);
      // The user gets an OAuth token elsewhere, and it is sent like any other.
      const kind = type === "oauth2" || type === "openIdConnect" ? "bearer" : textOf(scheme).toLowerCase();
      if (type !== "apiKey") return kind === "bearer" || kind === "basic" ? [{ id, kind, ...AUTHORIZATION }] : [];
      if (typeof name !== "string") return [];
      const isSound =
        place === "query" ||
        (place === "cookie" && TOKEN.test(name)) ||
        (place === "header" && TOKEN.test(name) && (/^(authorization|cookie)$/i.test(name) || !isReservedHeader(name)));
      return isSound ? [{ id, kind: "key", in: place, name }] : [];
    } catch (error) {
      if (error instanceof Unusable) return [];
      throw error;
    }
  });
}

/** The sets of schemes that an operation accepts. All of one set are sent together. */
export function alternativesOf(security: Json | undefined, schemes: Scheme[]): Scheme[][] {
  return itemsOf(security).flatMap((requirement) => {
    const ids = Object.keys(objectOf(requirement));
    const known = schemes.filter(({ id }) => ids.includes(id));
    return known.length > 0 && known.length === ids.length ? [known] : [];
  });
}

/** For the first alternative whose secrets are all set, with the texts that no answer may show. */
export function credentialsFor(alternatives: Scheme[][], secretOf: SecretOf) {
  const chosen = alternatives.find((schemes) => schemes.every(({ id }) => secretOf(id)?.value));
  const unset = alternatives
    .flat()
    .map(({ id }) => secretOf(id))
    .find((secret) => secret && !secret.value);
  // Going on without it could act as nobody, where the user meant to act as someone.
  if (!chosen && unset) throw new ToolError(openApiWords.noSecret(unset.name));

  const credentials: Credential[] = [];
  const hidden: [name: string, text: string][] = [];
  for (const scheme of chosen ?? []) {
    const { name = "", value = "" } = secretOf(scheme.id) ?? {};
    const secret = value.trim();
    const sent = sentForm(scheme, secret);
    if (scheme.kind === "basic" && !secret.includes(":")) throw new ToolError(openApiWords.badLogin(name));
    if (!HEADER_VALUE.test(sent) || (scheme.in === "cookie" && sent.includes(";")))
      throw new ToolError(openApiWords.badSecret(name));
    credentials.push({ in: scheme.in, name: scheme.name, value: sent });
    for (const text of [secret, ...secretPartsOf(scheme, secret)]) hidden.push([name, text]);
  }
  return { credentials, hidden };
}

function sentForm({ kind }: Scheme, secret: string): string {
  if (kind === "basic") return `Basic ${Buffer.from(secret).toString("base64")}`;
  return kind === "bearer" ? `Bearer ${secret.replace(/^Bearer +/i, "")}` : secret;
}

/** A server may quote a token without the word before it, or half of a login. Some take a key as the user's name. */
function secretPartsOf({ kind }: Scheme, secret: string): string[] {
  if (kind !== "basic") return [secret.replace(/^\w+ +/, "")];
  const [user, password] = [secret.slice(0, secret.indexOf(":")), secret.slice(secret.indexOf(":") + 1)];
  return password === "" || /^[\w-]{16,}$/.test(user) ? [user, password] : [password];
}
