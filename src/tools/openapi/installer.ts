import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { digest } from "../../core/digest.ts";
import { LegatoError } from "../../core/errors.ts";
import type { Json } from "../../core/json.ts";
import { listOf, plural } from "../../core/text.ts";
import { authorityOf } from "../../policy/host-names.ts";
import { stateFolder, writePrivately } from "../../system/state-folder.ts";
import type { LockEntry } from "../lock/entry.ts";
import { integrityOf } from "../lock/entry.ts";
import type { Input, Installer, InstallerOptions, Row } from "../lock/installer.ts";
import { localPath, portablePath } from "../lock/paths.ts";
import { printable } from "../mcp/printable.ts";
import { addressOf } from "../web/url.ts";
import { definitionsOf } from "./definitions.ts";
import { type ApiDocument, objectOf, parseDocument, refusal, textOf } from "./document.ts";
import { listOperations, tagsOf } from "./listing.ts";
import { unaccented, uniqueNames } from "./names.ts";
import { readDocument } from "./reading.ts";
import { type Scheme, schemesOf } from "./security.ts";
import { documentServer } from "./servers.ts";
import { sourceOf } from "./source.ts";
import { baseUrlProblem, isUrl, labelOf } from "./urls.ts";

export interface OpenApiPin {
  /** The document's own server, if it gives a whole URL. */
  server?: string;
}

type Entry = LockEntry<OpenApiPin>;

/** Past this, the user is told that they can choose. */
const MANY_OPERATIONS = 50;
const SECRET_IN_QUERY = /[?&][^=&]*(token|key|secret|sig|password|auth)[^=&]*=/i;

/** The integrity is of the document's text, so a checkout with other line endings still matches. */
export function openApiInstaller(options: InstallerOptions): Installer<OpenApiPin> {
  const { env } = options;
  const read = (origin: string, signal: AbortSignal) =>
    readDocument(isUrl(origin) ? origin : localPath(origin, options), env, signal);
  const parse = (text: string, origin: string) =>
    parseDocument(text, labelOf(origin), isUrl(origin) ? origin : undefined);
  const copyOf = (integrity: string) => join(stateFolder(env), "openapi", digest(integrity));

  /** A file is read each time. A URL is downloaded only if this machine has no sound copy of what was pinned. */
  async function pinnedText({ origin, integrity, name }: Entry, signal: AbortSignal): Promise<string> {
    const copy = isUrl(origin) && existsSync(copyOf(integrity)) ? readFileSync(copyOf(integrity), "utf8") : undefined;
    if (copy !== undefined && integrityOf(copy) === integrity) return copy;
    const text = await read(origin, signal);
    if (integrityOf(text) !== integrity) {
      throw refusal(
        labelOf(origin),
        `has changed since it was locked. \`legato tools update ${name}\` shows the difference.`,
      );
    }
    if (isUrl(origin)) writePrivately(copyOf(integrity), text);
    return text;
  }

  return {
    async fetch({ origin: given, version: wanted, previous }, signal) {
      const origin = isUrl(given) ? given : portablePath(given, options);
      if (isUrl(origin) && SECRET_IN_QUERY.test(origin)) {
        throw refusal(
          labelOf(origin),
          "seems to hold a secret, which the lock must not. Download it, and add the file.",
        );
      }
      const text = await (previous && previous.version === wanted
        ? pinnedText(previous, signal)
        : read(origin, signal));
      const document = await parse(text, origin);
      const [version, integrity] = [versionOf(document, text), integrityOf(text)];
      if (wanted !== undefined && wanted !== version) {
        throw refusal(document.label, `is at version ${version}, and has no other. Leave the version out.`);
      }
      if (isUrl(origin)) writePrivately(copyOf(integrity), text);
      const [server, title] = [documentServer(document)?.href, textOf(objectOf(document.root.info).title)];
      return {
        ...{ origin, version, integrity, name: nameFrom(title), description: printable(title, 200) },
        pin: server ? { server } : {},
        inputs: inputsOf(document, server),
        needs: {},
        notes: previous ? [] : sizeNotes(document),
      };
    },

    async newer({ origin, integrity }, signal) {
      const text = await read(origin, signal);
      if (integrityOf(text) === integrity) return undefined;
      return { version: versionOf(await parse(text, origin), text), note: "the document has changed" };
    },

    describe({ origin, pin, settings }) {
      const document: Row = ["Document", `${labelOf(origin)}, which runs no code`];
      const base = baseUrlOf(settings) ?? serverIn(pin);
      return base ? [document, ["Calls", labelOf(base)]] : [document];
    },

    needs(pin, settings) {
      const base = baseUrlOf(settings) ?? serverIn(pin);
      return { hosts: base ? [hostOf(base)] : [] };
    },

    open: (entry, secrets) =>
      sourceOf(entry.name, async (signal) => {
        const document = await parse(await pinnedText(entry, signal), entry.origin);
        const baseUrl = baseUrlOf(entry.settings);
        const base = baseUrl ?? documentServer(document)?.href;
        if (base && !entry.grant.hosts.includes(hostOf(base))) {
          throw refusal(
            document.label,
            `leads to ${hostOf(base)}, which the lock does not grant. Add the document again.`,
          );
        }
        const granted = secretsOf(document).filter(({ name }) => entry.grant.secrets.includes(name));
        const { tools, notes } = definitionsOf(document, {
          name: entry.name,
          baseUrl,
          tags: listIn(entry.settings.tags),
          operations: listIn(entry.settings.operations),
          credentials: new Map(granted.map(({ scheme, name }) => [scheme.id, name])),
          secretsOf: () => secrets,
        });
        // What is left out is told while the tools are being listed for the lock, and not again at every start.
        return { tools, notes: entry.tools.length === 0 ? notes : [] };
      }),
  };
}

const hostOf = (url: string) => authorityOf(addressOf(url).endpoint);
const serverIn = (pin: OpenApiPin) => textOf(objectOf(pin as Json).server) || undefined;

/** Publishers often change a document and keep its version, so a mark of its text is added. */
function versionOf({ root }: ApiDocument, text: string): string {
  const stated = textOf(objectOf(root.info).version).replace(/[^\w.-]+/g, "-");
  return `${stated.slice(0, 40) || "0"}+${digest(text).slice(0, 8)}`;
}

/** One word, which leaves room for the operations' names: `Swagger Petstore - OpenAPI 3.0` becomes `petstore`. */
function nameFrom(title: string): string {
  const words =
    unaccented(title)
      .toLowerCase()
      .replace(/['’]s\b/g, "")
      .match(/\b[a-z][a-z\d]*/g) ?? [];
  const telling = words.filter((word) => !/^(swagger|openapi|apis?|rest|the|official|spec|v\d+)$/.test(word));
  return telling[0]?.slice(0, 20) ?? "api";
}

function baseUrlOf({ baseUrl }: Entry["settings"]): string | undefined {
  if (baseUrl === undefined) return undefined;
  const problem = baseUrlProblem(String(baseUrl));
  if (problem) throw new LegatoError("usage", `baseUrl cannot be used. ${problem}`);
  return String(baseUrl);
}

/** A setting may be given several times, or as one list with commas. */
function listIn(setting: string | string[] = []): string[] {
  return [setting]
    .flat()
    .flatMap((text) => text.split(",").map((item) => item.trim()))
    .filter(Boolean);
}

/** The secret of the scheme `apiKey` is `API_KEY`. */
function secretsOf(document: ApiDocument): { scheme: Scheme; name: string }[] {
  const schemes = schemesOf(document);
  const inCapitals = (id: string) =>
    id
      .replace(/([a-z\d])([A-Z])/g, "$1_$2")
      .replaceAll("-", "_")
      .toUpperCase();
  const names = uniqueNames(schemes.map(({ id }) => ({ wanted: inCapitals(id), key: id })));
  return schemes.map((scheme, index) => ({ scheme, name: names[index] ?? "" }));
}

function inputsOf(document: ApiDocument, server: string | undefined): Input[] {
  const optional = { secret: false, required: false };
  const about = ({ kind, in: place, name }: Scheme) =>
    ({ key: `A key, sent in the ${place} as ${name}`, bearer: "A bearer token", basic: "A login, as user:password" })[
      kind
    ];
  return [
    // It has no default, since a base URL that the user wrote is trusted further than the document's.
    {
      name: "baseUrl",
      description: `Where calls go${server ? `, if not to ${server}` : ""}`,
      secret: false,
      required: !server,
    },
    { name: "tags", description: "Only the operations with these tags", ...optional, repeated: true },
    { name: "operations", description: "Only these operations, by name", ...optional, repeated: true },
    ...secretsOf(document).map(({ scheme, name }) => ({ name, description: about(scheme), ...optional, secret: true })),
  ];
}

function sizeNotes(document: ApiDocument): string[] {
  const { listed } = listOperations(document, "api");
  if (listed.length <= MANY_OPERATIONS) return [];
  const tags = [...new Set(listed.flatMap(tagsOf))].map((tag) => printable(tag, 40));
  const how = "To take only some, use --set tags=<tag> or --set operations=<name>.";
  return [
    `It has ${plural(listed.length, "operation")}. ${how}${tags.length > 0 ? ` Its tags: ${listOf(tags)}.` : ""}`,
  ];
}
