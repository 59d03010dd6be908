import type { Json, JsonObject } from "../../core/json.ts";
import { invalid } from "../../core/refusals.ts";
import { oneLine } from "../../core/text.ts";
import { openApiWords } from "../../core/wording/openapi.ts";
import type { WebRequest } from "../web/request.ts";
import { addressOf } from "../web/url.ts";
import { encodeBody } from "./bodies.ts";
import { HEADER_VALUE } from "./headers.ts";
import { BODY, type Operation, type Parameter, TEMPLATE } from "./operation.ts";
import type { Credential } from "./security.ts";
import { ENCODED_SLASH, encode, expand, joined, type Pair, pairsOf } from "./styles.ts";

/** Many frameworks take this in a query for the request's method. */
const METHOD_OVERRIDE = "_method";

/** The request for some arguments, without credentials. Throws an `invalid` ToolError if they cannot be sent. */
export function requestOf(operation: Operation, input: JsonObject): WebRequest {
  if (hasInexactNumber(input)) throw invalid(openApiWords.inexact);
  const given = (place: Parameter["in"]) =>
    operation.parameters.flatMap((parameter): [Parameter, Json][] => {
      const value = Object.hasOwn(input, parameter.argument) ? input[parameter.argument] : undefined;
      if (parameter.in !== place || value === undefined || value === null) return [];
      return [[parameter, parameter.isJson ? JSON.stringify(value) : value]];
    });
  const pairsIn = (place: "query" | "cookie") => given(place).flatMap((each) => ownPairs(operation, ...each));

  const query = [operation.fixedQuery, joined(pairsIn("query"), "&")].filter(Boolean).join("&");
  const address = addressOf(filledUrl(operation, given("path")) + (query && `?${query}`));
  const headers: Pair[] = given("header").map(([parameter, value]) => {
    const text = expand(parameter, value, String);
    if (!HEADER_VALUE.test(text)) throw invalid(openApiWords.badHeader(parameter.argument));
    return [parameter.name.toLowerCase() === "user-agent" ? "User-Agent" : parameter.name, text];
  });
  const cookies = joined(pairsIn("cookie"), "; ");
  const content = input[BODY];
  const body = operation.body && content !== undefined ? encodeBody(operation.body, content) : undefined;
  return {
    ...address,
    method: operation.method,
    headers: {
      ...Object.fromEntries(headers),
      Accept: operation.accept,
      ...(cookies && { Cookie: cookies }),
      ...(body && { "Content-Type": body.type }),
    },
    body: body?.bytes,
  };
}

export function withCredentials(request: WebRequest, credentials: Credential[]): WebRequest {
  const [url, headers] = [new URL(request.url), { ...request.headers }];
  for (const { in: place, name, value } of credentials) {
    if (place === "header") headers[name] = value;
    if (place === "cookie") headers.Cookie = [headers.Cookie, `${name}=${value}`].filter(Boolean).join("; ");
    // The target of a redirect may have the key already.
    if (place === "query" && !url.searchParams.has(name))
      url.search += `${url.search && "&"}${encode(name)}=${encode(value)}`;
  }
  return { ...request, url, headers };
}

/** Slashes are encoded. Since some servers decode them before they route, no step between them may be `..` either. */
function filledUrl({ url, parameters }: Operation, values: [Parameter, Json][]): string {
  const texts = new Map(values.map(([parameter, value]) => [parameter.name, expand(parameter, value)]));
  const filledSegment = (segment: string) => {
    const filled = segment.replace(TEMPLATE, (_, name: string) => texts.get(name) ?? "");
    const names = [...segment.matchAll(TEMPLATE)].map(([, name = ""]) => name);
    const isSound = (step: string) => !/^(\.|%2E|%252E){1,2}($|%3B)/i.test(step);
    const [first] = names;
    if (first === undefined || (names.every((name) => texts.get(name)) && filled.split(ENCODED_SLASH).every(isSound)))
      return filled;
    const argument = parameters.find((each) => each.in === "path" && each.name === first)?.argument ?? first;
    throw invalid(openApiWords.badSegment(argument));
  };
  return url.split("/").map(filledSegment).join("/");
}

/** The keys of an exploded object become names of their own, and must not pose as a credential or another parameter. */
function ownPairs({ parameters, security, fixedQuery }: Operation, parameter: Parameter, value: Json): Pair[] {
  const others = [...parameters, ...security.flat()].filter((other) => other.in === parameter.in);
  const taken = [METHOD_OVERRIDE, ...others.map(({ name }) => name), ...new URLSearchParams(fixedQuery).keys()].map(
    encode,
  );
  const pairs = pairsOf(parameter, value);
  const clash = pairs.find(([key]) => key !== encode(parameter.name) && taken.includes(key));
  if (clash) throw invalid(openApiWords.takenKey(parameter.argument, oneLine(clash[0], 100)));
  return pairs;
}

/** Such a number was rounded as it was parsed, and as an id it would name something else. */
function hasInexactNumber(value: Json): boolean {
  if (typeof value === "number") return Math.abs(value) > Number.MAX_SAFE_INTEGER && Math.abs(value) < 1e21;
  return typeof value === "object" && value !== null && Object.values(value).some(hasInexactNumber);
}
