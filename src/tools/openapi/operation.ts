import { isObject, type Json, type JsonObject } from "../../core/json.ts";
import { mediaType } from "../web/page-text.ts";
import { type ApiDocument, itemsOf, objectOf, textOf, Unusable } from "./document.ts";
import { isReservedHeader, TOKEN } from "./headers.ts";
import { OPENAPI_LIMITS } from "./limits.ts";
import type { Listed } from "./listing.ts";
import { countsOf, uniqueNames } from "./names.ts";
import { alternativesOf, type Scheme } from "./security.ts";
import type { Style } from "./styles.ts";

/** The default comes first. */
const STYLES = {
  path: ["simple", "label", "matrix"],
  query: ["form", "spaceDelimited", "pipeDelimited", "deepObject"],
  header: ["simple"],
  cookie: ["form"],
};
export const TEMPLATE = /\{([^{}]*)\}/g;
export const BODY = "body";

export interface Parameter extends Style {
  in: keyof typeof STYLES;
  /** What the model calls it. */
  argument: string;
  required: boolean;
  /** It is sent as JSON, and not in a style. */
  isJson: boolean;
}

export interface Body {
  kind: "json" | "form" | "multipart" | "text";
  mediaType: string;
  required: boolean;
  /** The document's Encoding Objects, by field. */
  encoding: JsonObject;
  /** The fields of a multipart body that are files. */
  files: string[];
}

/** All that it takes to make a request. It holds on to no more of the document than that. */
export interface Operation {
  method: string;
  /** The base URL and the path, with a `{name}` for each path parameter. */
  url: string;
  /** What the document wrote after a `?` in the path. */
  fixedQuery: string;
  parameters: Parameter[];
  body?: Body;
  accept: string;
  security: Scheme[][];
}

/** The document's own schemas, by argument. */
export type ArgumentSchemas = Map<string, Json>;

export const isJsonType = (type: string) => /[/+]json$/.test(mediaType(type));

export function operationOf(
  document: ApiDocument,
  listed: Listed,
  base: URL,
  { schemes, security }: { schemes: Scheme[]; security: Json | undefined },
): { operation: Operation; schemas: ArgumentSchemas } {
  const { method, operation: given } = listed;
  if (method === "TRACE") throw new Unusable("TRACE would echo its credentials");
  // Some documents tell operations on one path apart by a fragment, which is never sent.
  const [path = "", fixedQuery = ""] = listed.path.replace(/#.*/s, "").split("?").map(escaped);
  const url = base.origin + base.pathname.replace(/\/$/, "") + path;
  const sample = url.replace(TEMPLATE, "x");
  const hasStrayBrace = /%7[BD]|\{[^}]*\//i.test(path) || fixedQuery.includes("{");
  if (!path.startsWith("/") || hasStrayBrace || new URL(sample).href !== sample) {
    throw new Unusable("its path does not start with /, or is not a plain path");
  }

  const schemas: ArgumentSchemas = new Map();
  const body = method === "GET" || method === "HEAD" ? undefined : bodyOf(document, given.requestBody, schemas);
  const declared = declaredParameters(document, listed, path).filter((parameter) => !isSetByUs(parameter, schemes));
  const names = argumentNames(declared, body !== undefined);
  const parameters = declared.map((parameter, index) => parameterOf(parameter, names[index] ?? "", schemas));
  const accept = acceptOf(given.responses);
  const alternatives = alternativesOf(given.security ?? security, schemes);
  return { operation: { method, url, fixedQuery, parameters, body, accept, security: alternatives }, schemas };
}

/** Percent-encodes what a URL cannot hold, and leaves templates and existing escapes as they are. */
function escaped(text: string): string {
  return text
    .toWellFormed()
    .replace(/\{[^{}]*\}|%[\dA-Fa-f]{2}|(.)/gsu, (whole, char) => (char ? encodeURI(char) : whole));
}

/** An operation's own parameter replaces its path's. A template that nobody declared still needs a value. */
function declaredParameters({ resolve }: ApiDocument, { operation, shared }: Listed, path: string): JsonObject[] {
  const inPath = [...path.matchAll(TEMPLATE)].map(([, name = ""]) => name);
  const all = [
    ...inPath.map((name): JsonObject => ({ in: "path", name, schema: { type: "string" } })),
    ...itemsOf(shared.parameters),
    ...itemsOf(operation.parameters),
  ];
  if (all.length > OPENAPI_LIMITS.parameters) throw new Unusable(`it has over ${OPENAPI_LIMITS.parameters} parameters`);
  const byPlace = new Map(all.map(resolve).map((parameter) => [placeOf(parameter), parameter]));
  return [...byPlace.values()].filter(({ in: place, name }) => place !== "path" || inPath.includes(textOf(name)));
}

function placeOf({ in: place, name }: { in?: Json; name?: Json }): string {
  return `${textOf(place)} ${place === "header" ? textOf(name).toLowerCase() : textOf(name)}`;
}

function isSetByUs(parameter: JsonObject, schemes: Scheme[]): boolean {
  if (parameter.in === "header" && isReservedHeader(textOf(parameter.name))) return true;
  return schemes.some((scheme) => placeOf(scheme) === placeOf(parameter));
}

/** Parameters that share a name are told apart by their place, as `path_id` and `query_id`. */
function argumentNames(parameters: JsonObject[], hasBody: boolean): string[] {
  const counts = countsOf([...parameters.map(({ name }) => textOf(name)), ...(hasBody ? [BODY] : [])]);
  const wanted = parameters.map((parameter) => {
    const name = textOf(parameter.name);
    const isShared = counts.get(name) !== 1;
    return { wanted: isShared ? `${textOf(parameter.in)}_${name}` : name, key: placeOf(parameter) };
  });
  const unique = uniqueNames([...wanted, ...(hasBody ? [{ wanted: BODY, key: BODY }] : [])]);
  return unique.slice(0, parameters.length);
}

function parameterOf(given: JsonObject, argument: string, schemas: ArgumentSchemas): Parameter {
  const [name, place] = [textOf(given.name), textOf(given.in) as Parameter["in"]];
  if (name === "" || !Object.hasOwn(STYLES, place)) {
    throw new Unusable("one of its parameters has no name, or is not in the path, the query, a header or a cookie");
  }
  if ((place === "header" || place === "cookie") && !TOKEN.test(name))
    throw new Unusable(`no ${place} can be named ${name}`);
  const style = textOf(given.style ?? STYLES[place][0]);
  if (!STYLES[place].includes(style)) throw new Unusable(`a parameter in the ${place} cannot have the style ${style}`);

  const [type = "", content] = Object.entries(objectOf(given.content))[0] ?? [];
  const { description, deprecated } = given;
  const about = { ...(description && { description }), ...(deprecated && { deprecated }) };
  schemas.set(argument, { allOf: [given.schema ?? objectOf(content).schema ?? {}], ...about });
  return {
    ...styleOf(name, { ...given, style }),
    in: place,
    argument,
    required: place === "path" || given.required === true,
    isJson: isJsonType(type),
  };
}

/** From a Parameter Object or an Encoding Object. */
export function styleOf(name: string, { style = "form", explode, allowReserved }: JsonObject): Style {
  return {
    name,
    style: textOf(style),
    explode: typeof explode === "boolean" ? explode : style === "form",
    allowReserved: allowReserved === true,
  };
}

/** Of several media types, the one that a model writes best. */
function bodyOf(document: ApiDocument, given: Json | undefined, schemas: ArgumentSchemas): Body | undefined {
  const { content, required, description } = document.resolve(given);
  const offered = Object.keys(objectOf(content));
  if (offered.length === 0) return undefined;
  const kinds: [Body["kind"], RegExp][] = [
    ["json", /^application\/json$/],
    ["json", /[/+]json$|^(\*|application)\/\*$/],
    ["form", /^application\/x-www-form-urlencoded$/],
    ["multipart", /^multipart\/form-data$/],
    ["text", /^(?!multipart\/)[\w.+-]+\/[\w.+-]+$/],
  ];
  for (const [kind, pattern] of kinds) {
    const type = offered.find((each) => /^[ -~]+$/.test(each) && pattern.test(mediaType(each)));
    if (type === undefined) continue;
    const { schema = {}, encoding } = objectOf(objectOf(content)[type]);
    schemas.set(BODY, { allOf: [kind === "text" ? { type: "string" } : schema], ...(description && { description }) });
    return {
      kind,
      mediaType: type.includes("*") ? "application/json" : type,
      required: required === true,
      encoding: objectOf(encoding),
      files: kind === "multipart" ? fileFields(document, schema) : [],
    };
  }
  throw new Unusable(`its body is ${offered[0]}, which cannot be written`);
}

function fileFields({ resolve }: ApiDocument, schema: Json): string[] {
  const isFile = ({ format, contentMediaType, contentEncoding }: JsonObject) =>
    format === "binary" || (contentMediaType !== undefined && contentEncoding === undefined);
  const parts = [resolve(schema), ...itemsOf(resolve(schema).allOf).map(resolve)];
  const fields = parts.flatMap(({ properties }) => Object.entries(objectOf(properties)));
  return fields.flatMap(([name, field]) =>
    isFile(resolve(field)) || isFile(resolve(resolve(field).items)) ? name : [],
  );
}

/** JSON where there is a choice. A response behind a reference is not looked up, so a broken one costs no tool. */
function acceptOf(responses: Json | undefined): string {
  const successes = Object.entries(objectOf(responses)).filter(([status]) => status.startsWith("2"));
  const types = successes.flatMap(([, response]) =>
    isObject(response) ? Object.keys(objectOf(response.content)) : [],
  );
  const json = types.find((type) => /^[\w.+-]+\/[\w.+-]+$/.test(type) && isJsonType(type));
  return `${types.includes("application/json") || !json ? "application/json" : json}, */*;q=0.5`;
}
