import { once, setMaxListeners } from "node:events";
import type { Environment } from "../../core/environment.ts";
import { LegatoError } from "../../core/errors.ts";
import type { Secrets } from "../../core/secrets.ts";
import type { RuleOptions } from "../../settings/options.ts";
import type { AnyToolDefinition, ToolSource } from "../../tools/define-tool.ts";
import type { TracedSource } from "../../tools/provenance.ts";
import { borrowed } from "../../tools/registry.ts";
import { reviewedSource } from "../catalogue/reviewed-source.ts";
import { sourceKeyOf } from "../catalogue/versions.ts";
import { isPersonal, type PersonalSource } from "../connections/accounts.ts";
import type { CatalogueTable } from "../control/catalogue.ts";
import { confineServers } from "./confine.ts";
import type { TenantSettings } from "./settings.ts";
import { checkApart, type Site, withoutFolder } from "./site.ts";

const LISTING_WAIT_MS = 1000;
const LATE = "A tool pack or an MCP server has not listed its tools yet.";

/** The packs, MCP servers and lock entries that one version of a tenant's settings names, behind its catalogue. */
export class TenantTools {
  /** Those that all its users share. */
  readonly shared: TracedSource[];
  /** The servers to which each user connects an account of their own. */
  readonly personal: PersonalSource[];
  readonly rules?: RuleOptions[];
  /** The shared sources that failed when a run last asked for their tools, and why. */
  private readonly failing = new Map<ToolSource, string>();
  private hasRetiredOthers = false;

  constructor(
    private readonly tenant: { name: string; settings: TenantSettings; env: Environment; secrets: Secrets },
    private readonly catalogue: CatalogueTable,
    site: Site,
  ) {
    const { settings, env, secrets } = tenant;
    const named = settings.toolsIn({ env, secrets: settings.secrets, masking: secrets, required: true });
    checkApart(site, named.granted ?? []);
    secrets.add(Object.entries(named.secrets));
    this.shared = named.sources.flatMap((source) => (isPersonal(source) ? [] : this.reviewed(source)));
    this.personal = named.sources.filter(isPersonal);
    this.rules = named.rules;
    confineServers(this.shared, settings, env);
  }

  /** Why a source is failing, if one is. It is for the operator, and may name host paths. */
  get problem(): string | undefined {
    return [...this.failing.values()][0];
  }

  /** Throws, with the cause, unless every tool pack has loaded and every MCP server has listed its tools. */
  async check(signal: AbortSignal): Promise<void> {
    await this.retireOthers();
    // Every source waits on it, and there may be more than the ten at which Node warns of a leak.
    setMaxListeners(0, signal);
    await Promise.all(this.shared.map((source) => this.required(source).list(signal)));
  }

  /** It waits only briefly, since a tool that hangs may be the one to be stopped. */
  async list(): Promise<{ tools: AnyToolDefinition[]; problems: string[] }> {
    await this.retireOthers();
    const lists = await Promise.all(this.shared.map(listBriefly));
    const missing = new Set(lists.flatMap(({ missing = [] }) => missing));
    return { tools: lists.flatMap(({ tools }) => tools), problems: [...missing].map((why) => this.forCallers(why)) };
  }

  async names(): Promise<string[]> {
    return (await this.list()).tools.map(({ name }) => name);
  }

  /** The source with only the versions that the catalogue approves. */
  reviewed(source: TracedSource): TracedSource {
    const { name: tenant, secrets, settings } = this.tenant;
    return reviewedSource(source, { table: this.catalogue, tenant, secrets, review: settings.toolReview });
  }

  /**
   * The source as a model's run borrows it, which fails if it cannot list its tools. Without one of them, a model would
   * answer as if it had looked, or use another that the rules do not guard.
   */
  required(source: ToolSource): ToolSource {
    return {
      ...borrowed(source),
      list: async (signal) => {
        const listing = await source.list(signal);
        if (signal.aborted) return listing;
        this.failing.delete(source);
        if (!listing.missing?.length) return listing;
        const why = listing.missing.join(" ");
        // What fails for one user's account says nothing of the tenant's readiness.
        if (this.shared.some((shared) => shared === source)) this.failing.set(source, this.tenant.secrets.mask(why));
        throw new LegatoError("tools-missing", this.forCallers(why));
      },
    };
  }

  /** Tells the catalogue, once, that the sources which these settings do not name are gone. */
  private async retireOthers(): Promise<void> {
    if (this.hasRetiredOthers) return;
    const named = [...this.shared, ...this.personal].map(({ provenance }) => sourceKeyOf(provenance));
    await this.catalogue.keepOnly(this.tenant.name, named);
    this.hasRetiredOthers = true;
  }

  private forCallers(problem: string): string {
    return withoutFolder(this.tenant.secrets.mask(problem), this.tenant.settings.folder);
  }
}

function listBriefly(source: ToolSource): Promise<{ tools: AnyToolDefinition[]; missing?: string[] }> {
  const signal = AbortSignal.timeout(LISTING_WAIT_MS);
  const late = once(signal, "abort").then(() => ({ tools: [], missing: [LATE] }));
  return Promise.race([source.list(signal), late]);
}
