import { once } from "node:events";
import { join } from "node:path";
import type { Environment } from "../../core/environment.ts";
import { LegatoError, messageOf } from "../../core/errors.ts";
import type { Callbacks } from "../../core/job.ts";
import { resolveLimits } from "../../core/limits.ts";
import type { Model } from "../../core/model.ts";
import { Secrets } from "../../core/secrets.ts";
import { nameMatcher } from "../../policy/globs.ts";
import { isLooser, MODES, type Mode } from "../../policy/modes.ts";
import { createModel } from "../../providers/index.ts";
import type { Internals, RuntimeOptions } from "../../runtime/options.ts";
import { openResources } from "../../runtime/resources.ts";
import { type WiredRuntime, wireRuntime } from "../../runtime.ts";
import { withinCaps } from "../../settings/caps.ts";
import { type Defaults, defaultsOf } from "../../settings/index.ts";
import type { AnyToolDefinition, ToolSource } from "../../tools/define-tool.ts";
import type { TracedSource } from "../../tools/provenance.ts";
import { borrowed } from "../../tools/registry.ts";
import { callbacksAt } from "../callbacks.ts";
import { reviewedSource } from "../catalogue/reviewed-source.ts";
import { sourceKeyOf } from "../catalogue/versions.ts";
import { Accounts, isPersonal } from "../connections/accounts.ts";
import { PersonalTools } from "../connections/personal-tools.ts";
import type { Control } from "../control/index.ts";
import type { Choices } from "../control/queue-entry.ts";
import { Refusal } from "../refusal.ts";
import { confineServers } from "./confine.ts";
import type { TenantSettings } from "./settings.ts";
import { checkApart, type Site, withoutFolder, withoutHostPaths } from "./site.ts";
import { Workspaces } from "./workspaces.ts";

/** What a tenant sees of the server's environment: enough to find programs and reach its provider, and no key. */
const SHARED_VARIABLES =
  /^(PATH|HOME|LANG|LC_\w+|TZ|TMPDIR|(HTTPS?|NO)_PROXY|NODE_EXTRA_CA_CERTS|SSL_CERT_FILE|SYSTEMROOT)$/i;
const LISTING_WAIT_MS = 1000;
const LATE = "A tool pack or an MCP server has not listed its tools yet.";
const MOST_MODELS_KEPT = 100;
export const RUN_LIMITS = ["maxRounds", "maxTokens", "maxCost"] as const;

/** One version of a tenant's settings, with the models and tool servers that its runs share. */
export class Tenant {
  readonly defaults: Defaults & { mode: Mode };
  readonly secrets: Secrets;
  readonly workspaces: Workspaces;
  readonly env: Environment;
  readonly accounts: Accounts;
  readonly personalTools: PersonalTools;
  /** Those that all its users share. */
  private readonly tools: ReturnType<TenantSettings["toolsIn"]>;
  private readonly callbacks: Callbacks;
  private readonly models = new Map<string, Model>();
  /** The sources that failed when they were last asked for their tools, and why. */
  private readonly failing = new Map<ToolSource, string>();
  private users = 1;
  private hasRetiredSources = false;

  constructor(
    readonly name: string,
    readonly settings: TenantSettings,
    site: Site,
    /** `secrets` are those of the server and of every tenant. */
    private readonly shared: { secrets: Secrets } & Pick<Control, "workspaces" | "catalogue" | "connections">,
  ) {
    const { defaults } = withinCaps(settings.layers, defaultsOf(settings.layers));
    this.defaults = { ...defaults, mode: defaults.mode ?? "ask" };
    checkApart(site, [
      ...(settings.workspaces?.values() ?? []),
      ...(defaults.readable ?? []),
      ...(settings.granted ?? []),
    ]);
    this.workspaces = new Workspaces(name, join(site.workspaces, name), settings.workspaces, shared.workspaces);
    this.env = environmentOf(settings, site);
    this.callbacks = callbacksAt(site);
    this.secrets = new Secrets(this.env, settings.secrets, shared.secrets);
    const tools = settings.toolsIn({ env: this.env, secrets: settings.secrets, masking: this.secrets, required: true });
    checkApart(site, tools.granted ?? []);
    this.tools = {
      ...tools,
      sources: tools.sources.flatMap((source) => (isPersonal(source) ? [] : this.reviewed(source))),
    };
    this.accounts = new Accounts(tools.sources.filter(isPersonal), this, shared.connections, site);
    this.personalTools = new PersonalTools(this.accounts, defaults.mcpTools, (source) => this.reviewed(source));
    this.secrets.add(Object.entries(this.tools.secrets));
    confineServers(this.tools.sources, settings, this.env);
  }

  get modes(): Mode[] {
    return MODES.filter((mode) => !isLooser(mode, this.defaults.mode));
  }

  /** What a run gets, and the most that it may ask for. */
  get limits(): Pick<Choices, (typeof RUN_LIMITS)[number]> {
    return { ...resolveLimits({}), ...this.defaults };
  }

  /** Why a caller may not choose these, if they go beyond what the tenant allows. */
  objectionTo(given: Choices): string | undefined {
    const { defaults } = this;
    if (given.model !== undefined && given.model !== defaults.model && !this.allows(given.model))
      return `This tenant may not use ${given.model}. It may use ${this.modelNames.join(", ") || "none"}.`;
    if (given.mode && isLooser(given.mode, defaults.mode))
      return `This tenant allows no mode looser than ${defaults.mode}.`;
    const most = this.limits;
    const over = RUN_LIMITS.find((limit) => (given[limit] ?? 0) > (most[limit] ?? Infinity));
    return over && `This tenant allows ${over} up to ${most[over]}.`;
  }

  get modelNames(): string[] {
    return [...new Set([this.defaults.model ?? [], this.settings.models].flat())];
  }

  get lacksTools(): boolean {
    return this.failing.size > 0;
  }

  /** Why a run could not start now, as far as this process knows. It is for the operator, and may name host paths. */
  get problem(): string | undefined {
    try {
      if (this.defaults.model !== undefined) this.modelNamed(this.defaults.model);
      return [...this.failing.values()][0];
    } catch (error) {
      return this.secrets.mask(messageOf(error));
    }
  }

  /** Throws, with the cause, unless every tool pack has loaded and every MCP server has listed its tools. */
  async checkTools(signal: AbortSignal): Promise<void> {
    await this.retireSources();
    await Promise.all(this.tools.sources.map((source) => this.required(source).list(signal)));
  }

  /** Those of its packs and servers. It waits only briefly, since a tool that hangs may be the one to be stopped. */
  async listTools(): Promise<{ tools: AnyToolDefinition[]; problems: string[] }> {
    await this.retireSources();
    const signal = AbortSignal.timeout(LISTING_WAIT_MS);
    const late = once(signal, "abort").then(() => ({ tools: [], missing: [LATE] }));
    const lists = await Promise.all(this.tools.sources.map((source) => Promise.race([source.list(signal), late])));
    const missing = new Set(lists.flatMap(({ missing = [] }) => missing));
    const problems = [...missing].map((why) => withoutFolder(this.secrets.mask(why), this.settings.folder));
    return { tools: lists.flatMap(({ tools }): AnyToolDefinition[] => tools), problems };
  }

  async toolNames(): Promise<string[]> {
    return (await this.listTools()).tools.map(({ name }) => name);
  }

  /** The workspace as policy shows it, for reading. */
  viewOf(root: string | undefined) {
    return openResources(
      { workspace: root, env: this.env, policy: { mode: this.defaults.mode } },
      { layers: this.settings.layers },
    );
  }

  /** A runtime for one run. Without `choices` it has no model. It has the personal tools of `users`. Throws if they are not allowed. */
  runtime(
    root: string | undefined,
    choices: Choices | undefined,
    more: Pick<RuntimeOptions, "store" | "policy" | "onElicitation"> & { users?: string[] },
    internals: Internals = {},
  ): WiredRuntime {
    const { settings, env } = this;
    const objection = choices && this.objectionTo(choices);
    if (objection) throw new Refusal("forbidden", objection);
    if (choices && root !== undefined) this.workspaces.checkOffered();
    const {
      model,
      mode,
      flow,
      sandbox,
      reasoningCalls,
      reasoningEffort,
      fallback = [],
      ...rest
    } = { ...this.defaults, ...choices };
    const { maxRounds, maxTokens, maxCost, maxOutputTokens, contextWindow } = rest;
    const personal = (more.users ?? []).flatMap((user) => this.personalTools.sourcesFor(user));
    const runtime = wireRuntime(
      {
        ...{ env, flow, reasoningCalls, reasoningEffort, workspace: root, store: more.store },
        model: choices ? this.modelNamed(model) : undefined,
        fallback: choices ? fallback.map((id) => this.modelNamed(id)) : [],
        instructions: settings.instructions,
        guidance: settings.guidance,
        todos: choices !== undefined && root !== undefined,
        tools: [...this.tools.sources, ...personal].map((source) =>
          choices ? this.required(source) : borrowed(source),
        ),
        onElicitation: more.onElicitation,
        secrets: settings.secrets,
        policy: { ...more.policy, rules: this.tools.rules, mode, sandbox, approvals: "park" },
        limits: { maxRounds, maxTokens, maxCost, maxOutputTokens, contextWindow },
      },
      {
        ...internals,
        layers: settings.layers.map(withoutHostPaths),
        settings: { ...choices, model: model ?? null },
        secrets: new Secrets({}, {}, this.secrets),
        callbacks: this.callbacks,
        mustConfine: true,
        refusesClashes: true,
        standsAlone: root !== undefined && this.workspaces.isMade(root),
      },
    );
    this.users++;
    return { ...runtime, close: () => runtime.close().finally(() => this.release()) };
  }

  /** Its tool servers stop once the last run that uses them has ended. */
  async release(): Promise<void> {
    if (--this.users === 0)
      await Promise.allSettled([...this.tools.sources, this.personalTools].map((source) => source.close()));
  }

  private reviewed(source: TracedSource): TracedSource {
    const { name: tenant, secrets, settings, shared } = this;
    return reviewedSource(source, { table: shared.catalogue, tenant, secrets, review: settings.toolReview });
  }

  /** Tells the catalogue, once, of the sources that these settings no longer name. */
  private async retireSources(): Promise<void> {
    if (this.hasRetiredSources) return;
    const named = [...this.tools.sources, ...this.accounts.sources].map(({ provenance }) => sourceKeyOf(provenance));
    await this.shared.catalogue.keepOnly(this.name, named);
    this.hasRetiredSources = true;
  }

  /** Without one of its tools, a model would answer as if it had looked, or use another that the rules do not guard. */
  private required(source: ToolSource): ToolSource {
    return {
      ...borrowed(source),
      list: async (signal) => {
        const listing = await source.list(signal);
        if (signal.aborted) return listing;
        this.failing.delete(source);
        if (!listing.missing?.length) return listing;
        // What fails for one user's account says nothing of the tenant's readiness.
        if (this.tools.sources.some((shared) => shared === source))
          this.failing.set(source, this.secrets.mask(listing.missing.join(" ")));
        throw new LegatoError(
          "tools-missing",
          withoutFolder(this.secrets.mask(listing.missing.join(" ")), this.settings.folder),
        );
      },
    };
  }

  private allows(model: string): boolean {
    // A model's name can be part of a URL's path.
    return (
      !/\.\.|[?#%\\]/.test(model) &&
      this.settings.models.some((pattern) => nameMatcher([pattern.replaceAll("/", "|")])(model.replaceAll("/", "|")))
    );
  }

  private modelNamed(id: string | undefined): Model {
    if (id === undefined) {
      const { models } = this.settings;
      const remedy =
        models.length > 0
          ? `Give model, as one of ${models.join(", ")}`
          : "Start the server with -m provider/model, or set model in the tenant's settings";
      throw new Refusal("not-configured", `This tenant has no default model. ${remedy}.`);
    }
    const { model: usual, baseUrl } = this.defaults;
    // An endpoint belongs to its provider: another provider's key must not be sent there.
    const isUsualProvider = id.split("/")[0] === (usual ?? this.settings.models[0])?.split("/")[0];
    try {
      const model =
        this.models.get(id) ?? createModel(id, { env: this.env, baseUrl: isUsualProvider ? baseUrl : undefined });
      if (this.models.size < MOST_MODELS_KEPT) this.models.set(id, model);
      return model;
    } catch (error) {
      throw error instanceof LegatoError ? new Refusal("not-configured", error.message) : error;
    }
  }
}

/** Frozen, since every run's tools are given this one object. */
export function environmentOf(settings: TenantSettings, site: Pick<Site, "env" | "stateFolder">): Environment {
  const shared = Object.entries(site.env).filter(([variable]) => SHARED_VARIABLES.test(variable));
  return Object.freeze({ ...Object.fromEntries(shared), ...settings.env, LEGATO_HOME: site.stateFolder });
}
