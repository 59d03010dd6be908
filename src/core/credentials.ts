import type { Environment } from "./environment.ts";

export type NamedSecret = [name: string, value: string];

/** Of values that are only guessed to be secrets. A shorter one is more likely a word such as "true". */
export const SHORTEST_GUESS = 8;
/** A context may lead to a whole framework's objects. The search goes level by level, so it has seen the nearest. */
const MOST_CONTEXT_VALUES = 10_000;
const LONGEST_GUESS = 16_000;

const SECRET_NAME =
  /(TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIAL)S?(_?\d+)?$|(^|_)(PASS|PAT|JWT|DSN|COOKIES?|AUTH|AUTHORIZATION|BEARER)$|_PWD$/i;
const SECRET_VARIABLE = /KEYS?$|^OTEL_.*_HEADERS?$/i;
/** In a program, unlike in the environment, most keys are not credentials: `projectKey`, `cacheKey`. */
const SECRET_KEY = /(API|ACCESS|SECRET|PRIVATE|SIGNING|ENCRYPTION|LICENSE|CLIENT|AUTH|SESSION)_?KEYS?$/i;
/** Such a name, as `TOKEN_ACME` or `stripeKey`, counts only if its value looks random. */
const SUGGESTIVE_NAME = /(^|_)(KEY|TOKEN|SECRET|PASSWORD|CREDENTIAL|AUTH|COOKIE)S?(_|$)/i;
const DESCRIPTIVE_NAME = /(^|_)(USER|USERNAME|NAME|EMAIL|IDS?|TYPE|SCOPES?|REGION|HOST|URL|AT)$/i;
const SCHEME = /^(Bearer|Basic|Token) +(?=\S+$)/i;

/** The variables that are named like a credential, and the passwords in those that hold a URL. */
export function credentialsInEnvironment(env: Environment): NamedSecret[] {
  return Object.entries(env).flatMap(([name, value = ""]) =>
    credentialsIn(name, value, SECRET_VARIABLE.test(name)).map((secret): NamedSecret => [name, secret]),
  );
}

/** The same among the host's own objects, by their paths. */
export function credentialsInContext(context: unknown): NamedSecret[] {
  return [...textsIn(context)].flatMap(({ path, name, value }) =>
    credentialsIn(name, value, SECRET_KEY.test(name)).map((secret): NamedSecret => [path, secret]),
  );
}

/** The values that look random, unless their names say what else they are. Each may be a token, or only a hash. */
export function suspectsInContext(context: unknown): NamedSecret[] {
  return [...textsIn(context)]
    .filter(({ name, value }) => !DESCRIPTIVE_NAME.test(name) && value.length <= LONGEST_GUESS)
    .filter(({ value }) => looksRandom(value) && !isPath(value))
    .map(({ path, value }) => [path, value]);
}

/** No getter is run. */
function* textsIn(context: unknown): Generator<{ path: string; name: string; value: string }> {
  const seen = new Set<unknown>();
  const queue = [{ path: "context", name: "", value: context }];
  for (const { path, name, value } of queue) {
    if (typeof value === "string") yield { path, name, value };
    else if (typeof value === "object" && value !== null && !seen.has(value)) {
      seen.add(value);
      for (const [key, inner] of entriesOf(value)) {
        if (queue.length >= MOST_CONTEXT_VALUES) break;
        const step = typeof key === "object" ? "key" : String(key).slice(0, 40);
        queue.push({ path: `${path}.${step}`.slice(0, 100), name: nameWithin(name, step), value: inner });
      }
    }
  }
}

function* entriesOf(value: object): Generator<[unknown, unknown]> {
  try {
    if (ArrayBuffer.isView(value)) return;
    if (Array.isArray(value) || value instanceof Map || value instanceof URLSearchParams) yield* value.entries();
    else if (value instanceof URL) yield* Object.entries({ href: value.href, query: value.searchParams });
    // By their tags, since naming these classes would load all of `fetch`.
    else if (tagOf(value) === "Headers") yield* (value as Headers).entries();
    else if (tagOf(value) === "Request") yield ["headers", (value as Request).headers];
    else for (const key of Object.keys(value)) yield [key, Object.getOwnPropertyDescriptor(value, key)?.value];
  } catch {
    // A proxy may refuse to be looked into, which must not fail the run.
  }
}

const tagOf = (value: object) => Reflect.get(value, Symbol.toStringTag);

/** In `tokens: { github: … }` the outer name says what the value is. In `auth: { userId: … }` it does not. */
function nameWithin(outer: string, key: string): string {
  const name = key.replace(/([a-z\d])([A-Z])/g, "$1_$2").replace(/\W+/g, "_");
  const holdsSecrets = /(TOKENS|SECRETS|PASSWORDS|CREDENTIALS|COOKIES|API_?KEYS)$/i.test(outer);
  return /^(\d+|value)$/.test(name) || (holdsSecrets && !DESCRIPTIVE_NAME.test(name)) ? outer : name;
}

function credentialsIn(name: string, given: string, isNamedAsOne: boolean): string[] {
  if (given.length > LONGEST_GUESS) return [];
  const value = given.trim();
  const password = /^[a-z][a-z\d+]*:\/\/[^/:@]*:([^/@]+)@/i.exec(value)?.[1];
  const isSecret =
    isNamedAsOne ||
    SECRET_NAME.test(name) ||
    (SUGGESTIVE_NAME.test(name) && looksRandom(value)) ||
    (SCHEME.test(value) && looksRandom(value.replace(SCHEME, ""))) ||
    /^eyJ[\w-]+\.[\w-]+\.[\w-]+$/.test(value);
  const secrets = password ? [password, decoded(password)] : isSecret && !isPath(value) ? partsOf(name, value) : [];
  return secrets.filter(({ length }) => length >= SHORTEST_GUESS);
}

/** An error may quote a token without its scheme, or one cookie or header of a list. */
function partsOf(name: string, value: string): string[] {
  const listed = /(COOKIE|HEADER)S?$/i.test(name) ? value.split(/[;,]/).map((pair) => pair.replace(/^[^=]*=/, "")) : [];
  return [value, ...listed.map(decoded).filter((part) => /\d/.test(part))].map((part) => part.replace(SCHEME, ""));
}

function looksRandom(value: string): boolean {
  return /^[\w+/=.~-]{16,}$/.test(value) && /\d/.test(value) && /[a-z]/i.test(value);
}

/** One key in base64 in every 64 starts with a slash too. */
function isPath(value: string): boolean {
  return value.startsWith("/") && !(/^[A-Za-z\d+/=]{32,}$/.test(value) && /\d/.test(value) && /[A-Z]/.test(value));
}

function decoded(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}
