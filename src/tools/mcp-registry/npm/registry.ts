import { hash } from "node:crypto";
import * as v from "valibot";
import { parseJson } from "../../../core/json.ts";
import { downloadWithRetries, refusal } from "../download.ts";
import { type PinnedPackage, TARBALL_HASH } from "../pin.ts";
import type { NpmConfig } from "./config.ts";

const LIMITS = { mostBytes: 256 * 1024 * 1024, idleMs: 30_000, totalMs: 300_000 };
/** The short form of a package's list of versions, which is made for installers. */
const ACCEPT_VERSIONS = "application/vnd.npm.install-v1+json, application/json;q=0.8";

/** Old packages have all sorts of things in these fields, which npm too overlooks. */
const lenient = <Schema extends v.GenericSchema>(schema: Schema) => v.fallback(v.optional(schema), undefined);
const Ranges = lenient(v.record(v.string(), v.string()));
const Names = lenient(v.array(v.string()));
const Bundled = lenient(v.union([v.boolean(), v.array(v.string())]));

const Manifest = v.object({
  dependencies: Ranges,
  optionalDependencies: Ranges,
  peerDependencies: Ranges,
  peerDependenciesMeta: lenient(v.record(v.string(), v.object({ optional: v.optional(v.boolean()) }))),
  bundleDependencies: Bundled,
  bundledDependencies: Bundled,
  engines: Ranges,
  os: Names,
  cpu: Names,
  deprecated: lenient(v.string()),
  _hasShrinkwrap: lenient(v.boolean()),
  hasInstallScript: lenient(v.boolean()),
  dist: lenient(v.object({ tarball: v.string(), integrity: lenient(v.string()), shasum: lenient(v.string()) })),
});
const Versions = v.object({ "dist-tags": Ranges, versions: v.optional(v.record(v.string(), Manifest), {}) });

export type Manifest = v.InferOutput<typeof Manifest>;
export type Versions = v.InferOutput<typeof Versions>;

/**
 * Reads the npm registries that the user has configured, and no other. The npm command is not used, because version 10
 * fetches and prepares git and URL dependencies while it resolves a tree, before they could be refused.
 */
export class NpmRegistry {
  private readonly known = new Map<string, Promise<Versions | undefined>>();

  constructor(
    readonly config: NpmConfig,
    private readonly signal: AbortSignal,
  ) {}

  labelOf(name: string): string {
    return `The npm registry ${this.config.registryOf(name)}`;
  }

  /** Nothing if there is no such package. */
  versionsOf(name: string): Promise<Versions | undefined> {
    const versions = this.known.get(name) ?? this.readVersions(name);
    this.known.set(name, versions);
    return versions;
  }

  /** Its bytes have the pinned hash. */
  async tarball({ name, version, integrity }: PinnedPackage): Promise<Buffer> {
    const registry = this.config.registryOf(name);
    const listed = (await this.versionsOf(name))?.versions[version]?.dist?.tarball ?? "";
    // A mirror may still list the public registry's addresses, and a bad entry may list anything.
    const isOwn = URL.canParse(listed) && new URL(listed).origin === registry.origin;
    const url = new URL(isOwn ? listed : `./${name}/-/${name.split("/").at(-1)}-${version}.tgz`, registry);
    const bytes = await this.get(name, url, "*/*");
    if (!bytes) throw this.lacks(name, version);
    const [algorithm = ""] = integrity.split("-");
    if (`${algorithm}-${hash(algorithm, bytes, "base64")}` === integrity) return bytes;
    throw refusal(
      `${this.labelOf(name)} sent a ${name}@${version} that does not have the expected hash, so nothing was installed. Tell whoever runs it.`,
    );
  }

  /** The strongest hash that the registry gives. */
  integrityOf(name: string, version: string, { dist }: Manifest): string {
    const sha1 = dist?.shasum ? [`sha1-${Buffer.from(dist.shasum, "hex").toString("base64")}`] : [];
    const hashes = [...(dist?.integrity?.split(/\s+/) ?? []), ...sha1].filter((each) => TARBALL_HASH.test(each));
    const strongest = hashes.sort((a, b) => b.length - a.length)[0];
    if (strongest) return strongest;
    throw refusal(`${this.labelOf(name)} gives no hash for ${name}@${version}. Tell whoever runs it.`);
  }

  lacks(name: string, wanted: string) {
    return refusal(`${this.labelOf(name)} has no ${name}@${wanted}. Check the registry and its token in ~/.npmrc.`);
  }

  private async readVersions(name: string): Promise<Versions | undefined> {
    const url = new URL(`./${name.replace("/", "%2f")}`, this.config.registryOf(name));
    const bytes = await this.get(name, url, ACCEPT_VERSIONS);
    if (!bytes) return undefined;
    const parsed = v.safeParse(Versions, parseJson(bytes.toString()));
    if (parsed.success) return parsed.output;
    throw refusal(`${this.labelOf(name)} did not answer for ${name} as an npm registry does. Check ~/.npmrc.`);
  }

  private async get(name: string, url: URL, accept: string): Promise<Buffer | undefined> {
    const { config } = this;
    const label = this.labelOf(name);
    const authorization = config.authorizationFor(url) ?? config.authorizationFor(config.registryOf(name));
    const headers = { accept, ...(authorization && { authorization }) };
    // Many registries hand their tarballs over to a storage service.
    const how = { label, env: config.env, ca: config.ca, headers, redirect: "follow" as const, ...LIMITS };
    const { status, body } = await downloadWithRetries(url, how, this.signal);
    if (status === 200) return body;
    if (status === 404) return undefined;
    const remedy = status === 401 || status === 403 ? "Check its token in ~/.npmrc." : "Try again later.";
    throw refusal(`${label} answered HTTP ${status} for ${name}. ${remedy}`);
  }
}

/** A few at a time. The first failure ends the rest, and is thrown once all that had begun are over. */
export async function inParallel<Item>(items: Item[], work: (item: Item) => Promise<unknown>): Promise<void> {
  const waiting = [...items];
  const failures: unknown[] = [];
  const worker = async () => {
    while (waiting.length > 0 && failures.length === 0)
      await work(waiting.shift() as Item).catch((error) => failures.push(error));
  };
  await Promise.all(Array.from({ length: 8 }, worker));
  if (failures.length > 0) throw failures[0];
}
