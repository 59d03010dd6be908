import * as v from "valibot";
import type { Environment } from "../../core/environment.ts";
import { parseJson } from "../../core/json.ts";
import { isSecure } from "../../system/http/proxy.ts";
import { stateFolder } from "../../system/state-folder.ts";
import { variableValue } from "../lock/secrets.ts";
import { DeletedVersions } from "./deleted.ts";
import { download, refusal } from "./download.ts";
import { SERVER_NAME } from "./names.ts";
import { Listing, Page } from "./server-json.ts";

export const OFFICIAL_REGISTRY = "https://registry.modelcontextprotocol.io";

const PAGE_SIZE = 100;
const MOST_PAGES = 5;
const MOST_EMPTY_PAGES = 3;
const LARGEST_PAGE_BYTES = 8 * 1024 * 1024;
const ANSWER_MS = 10_000;
/** Without this, the official registry answers for a deleted version as for one that never was. */
const WITH_DELETED = { include_deleted: "true" };

export interface RegistrySetting {
  url: string;
  /** The environment variable that holds its token. */
  tokenVariable?: string;
}

export interface RegistryOptions {
  env: Environment;
  /** By default the setting's, or else the official one. */
  url?: string;
  setting?: RegistrySetting;
  timeoutMs?: number;
}

export interface Listings {
  listings: Listing[];
  /** How many were not a valid `server.json`. */
  malformed: number;
  /** False if the registry had more pages than were read. */
  isComplete: boolean;
}

/** Reads a registry that has version 0.1 of the MCP Registry's API. */
export class RegistryClient {
  readonly url: string;
  readonly deleted: DeletedVersions;
  private readonly label: string;
  private readonly tokenVariable: string | undefined;

  constructor(private readonly options: RegistryOptions) {
    const { url, setting } = options;
    this.url = baseOf(url ?? setting?.url ?? OFFICIAL_REGISTRY);
    this.deleted = new DeletedVersions(stateFolder(options.env), this.url);
    this.label = `The registry ${this.url}`;
    // A flag or a lock may name any registry, so a token goes only to the one that the setting pairs it with.
    this.tokenVariable = setting && baseOf(setting.url) === this.url ? setting.tokenVariable : undefined;
  }

  /** The latest version of each server whose name holds `word`. Names are all that the API searches. */
  named(word: string, signal: AbortSignal): Promise<Listings> {
    return this.pages("", { search: word, version: "latest", limit: String(PAGE_SIZE) }, signal);
  }

  /** Nothing if the registry does not list it. */
  async version(name: string, version: string, signal: AbortSignal): Promise<Listing | undefined> {
    const answer = await this.get(`${versionsPath(name)}/${encodeURIComponent(version)}`, WITH_DELETED, signal);
    if (answer === undefined) return undefined;
    const parsed = v.safeParse(Listing, answer);
    if (!parsed.success) {
      const place = v.getDotPath(parsed.issues[0]) ?? "its top";
      throw refusal(`${this.label} gave a server.json for ${name} that is not valid, at ${place}. Tell its publisher.`);
    }
    const listing = parsed.output;
    if (listing.name === name && ["latest", listing.version].includes(version)) {
      this.deleted.learnFrom(listing);
      return listing;
    }
    throw refusal(
      `${this.label} was asked for ${name} ${version}, and gave ${listing.name} ${listing.version}. Tell whoever runs it.`,
    );
  }

  /** The newest version that has not been deleted, or failing that, one that has. */
  async latest(name: string, signal: AbortSignal): Promise<Listing | undefined> {
    const latest = await this.version(name, "latest", signal);
    if (latest?.status !== "deleted") return latest;
    const { listings } = await this.pages(versionsPath(name), WITH_DELETED, signal);
    return listings.find((listing) => listing.name === name && listing.status !== "deleted") ?? latest;
  }

  private async pages(path: string, query: Record<string, string>, signal: AbortSignal): Promise<Listings> {
    const found = new Map<string, Listing>();
    const cursors = new Set<string>();
    let [malformed, emptyPages] = [0, 0];
    for (let cursor: string | undefined; cursors.size < MOST_PAGES; ) {
      const page = v.safeParse(Page, await this.get(path, { ...query, ...(cursor && { cursor }) }, signal));
      if (!page.success) throw this.notARegistry();
      const before = found.size;
      for (const item of page.output.servers) {
        const { success, output } = v.safeParse(Listing, item);
        if (success) found.set(`${output.name} ${output.version}`, output);
        else malformed++;
      }
      cursor = page.output.metadata.nextCursor ?? undefined;
      if (!cursor) return { listings: [...found.values()], malformed, isComplete: true };
      if (cursors.has(cursor) || (found.size === before && ++emptyPages >= MOST_EMPTY_PAGES))
        throw refusal(`${this.label} keeps offering further pages with nothing new on them. Tell whoever runs it.`);
      cursors.add(cursor);
    }
    return { listings: [...found.values()], malformed, isComplete: false };
  }

  /** Nothing for a 404. */
  private async get(path: string, query: Record<string, string>, signal: AbortSignal): Promise<unknown> {
    const { label, tokenVariable } = this;
    const { env, timeoutMs = ANSWER_MS } = this.options;
    const url = new URL(`${this.url}/v0.1/servers${path}`);
    url.search = new URLSearchParams(query).toString();
    const token = tokenVariable && variableValue(env, tokenVariable);
    if (tokenVariable && !/^[!-~]+$/.test(token ?? ""))
      throw refusal(`${label} needs a token in ${tokenVariable}. Set that variable to the token alone.`);
    const headers = { accept: "application/json", ...(token && { authorization: `Bearer ${token}` }) };
    const limits = { mostBytes: LARGEST_PAGE_BYTES, idleMs: timeoutMs, totalMs: timeoutMs };
    const { status, body } = await download(url, { label, env, headers, redirect: "manual", ...limits }, signal);

    if (status === 404) return undefined;
    if (status !== 200) throw refusal(`${label} answered HTTP ${status}. ${this.remedyFor(status)}`);
    const answer = parseJson(new TextDecoder().decode(body));
    if (answer === undefined) throw this.notARegistry();
    return answer;
  }

  private remedyFor(status: number): string {
    if (status >= 300 && status < 400) return "Legato follows no redirect, so give the registry's final address.";
    if (status === 422) return "If this is a search, use a word of three or more letters.";
    if (status !== 401 && status !== 403) return "Try again later.";
    return this.tokenVariable
      ? `Check the token in ${this.tokenVariable}.`
      : "To send it a token, give its url and a tokenVariable under `registry` in legato.yaml.";
  }

  private notARegistry() {
    return refusal(`${this.label} did not answer as the MCP Registry's API does. Check its address.`);
  }
}

function versionsPath(name: string): string {
  if (SERVER_NAME.test(name)) return `/${encodeURIComponent(name)}/versions`;
  throw refusal(`${name} is not a server's name, such as com.example/weather. Find it with \`legato tools search\`.`);
}

/** People also paste the address of the list itself. It is never quoted back, since it may hold a password. */
function baseOf(given: string): string {
  const url = URL.canParse(given) ? new URL(given) : undefined;
  if (!url || !isSecure(url))
    throw refusal("A registry's address must start with https://, unless it is on this machine.");
  if (url.username || url.password || url.search)
    throw refusal("A registry's address can hold no password or query. Name a tokenVariable under `registry` instead.");
  return url.origin + url.pathname.replace(/(\/v0(\.1)?(\/servers)?)?\/*$/, "");
}
