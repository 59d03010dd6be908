import { join } from "node:path";
import type { Environment } from "../../core/environment.ts";
import { messageOf } from "../../core/errors.ts";
import type { Callbacks } from "../../core/job.ts";
import { resolveLimits } from "../../core/limits.ts";
import { Secrets } from "../../core/secrets.ts";
import { isLooser, MODES, type Mode } from "../../policy/modes.ts";
import type { Internals, RuntimeOptions } from "../../runtime/options.ts";
import { openResources } from "../../runtime/resources.ts";
import { type WiredRuntime, wireRuntime } from "../../runtime.ts";
import { withinCaps } from "../../settings/caps.ts";
import { type Defaults, defaultsOf } from "../../settings/index.ts";
import { borrowed } from "../../tools/registry.ts";
import { callbacksAt } from "../callbacks.ts";
import { Accounts } from "../connections/accounts.ts";
import { PersonalTools } from "../connections/personal-tools.ts";
import type { Control } from "../control/index.ts";
import type { Choices } from "../control/queue-entry.ts";
import { Refusal } from "../refusal.ts";
import { TenantModels } from "./models.ts";
import type { TenantSettings } from "./settings.ts";
import { checkApart, type Site, withoutHostPaths } from "./site.ts";
import { TenantTools } from "./tools.ts";
import { Workspaces } from "./workspaces.ts";

/** What a tenant sees of the server's environment: enough to find programs and reach its provider, and no key. */
const SHARED_VARIABLES =
  /^(PATH|HOME|LANG|LC_\w+|TZ|TMPDIR|(HTTPS?|NO)_PROXY|NODE_EXTRA_CA_CERTS|SSL_CERT_FILE|SYSTEMROOT)$/i;
export const RUN_LIMITS = ["maxRounds", "maxTokens", "maxCost"] as const;

/** One version of a tenant's settings, with the models and tool servers that its runs share. */
export class Tenant {
  readonly defaults: Defaults & { mode: Mode };
  readonly secrets: Secrets;
  readonly workspaces: Workspaces;
  readonly env: Environment;
  readonly accounts: Accounts;
  readonly personalTools: PersonalTools;
  readonly tools: TenantTools;
  readonly models: TenantModels;
  private readonly callbacks: Callbacks;
  /** The open runtimes, and the directory for as long as these are the tenant's settings. */
  private holders = 1;

  constructor(
    readonly name: string,
    readonly settings: TenantSettings,
    site: Site,
    /** `secrets` are those of the server and of every tenant. */
    shared: { secrets: Secrets } & Pick<Control, "workspaces" | "catalogue" | "connections">,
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
    this.models = new TenantModels(defaults, settings.models, this.env);
    this.tools = new TenantTools(this, shared.catalogue, site);
    this.accounts = new Accounts(this.tools.personal, this, shared.connections, site);
    this.personalTools = new PersonalTools(this.accounts, defaults.mcpTools, (source) => this.tools.reviewed(source));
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
    if (given.model !== undefined && !this.models.allows(given.model))
      return `This tenant may not use ${given.model}. It may use ${this.models.names.join(", ") || "none"}.`;
    if (given.mode && isLooser(given.mode, defaults.mode))
      return `This tenant allows no mode looser than ${defaults.mode}.`;
    const most = this.limits;
    const over = RUN_LIMITS.find((limit) => (given[limit] ?? 0) > (most[limit] ?? Infinity));
    return over && `This tenant allows ${over} up to ${most[over]}.`;
  }

  /** Why a run could not start now, as far as this process knows. It is for the operator, and may name host paths. */
  get problem(): string | undefined {
    try {
      if (this.defaults.model !== undefined) this.models.named(this.defaults.model);
      return this.tools.problem;
    } catch (error) {
      return this.secrets.mask(messageOf(error));
    }
  }

  /** The workspace as policy shows it, for reading. */
  viewOf(root: string | undefined) {
    return openResources(
      { workspace: root, env: this.env, policy: { mode: this.defaults.mode } },
      { layers: this.settings.layers },
    );
  }

  /**
   * A runtime for one run, which has the personal tools of `users` too. Without `choices` it has no model. Throws if the
   * tenant does not allow those choices.
   */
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
        model: choices ? this.models.named(model) : undefined,
        fallback: choices ? fallback.map((id) => this.models.named(id)) : [],
        instructions: settings.instructions,
        guidance: settings.guidance,
        todos: choices !== undefined && root !== undefined,
        tools: [...this.tools.shared, ...personal].map((source) =>
          choices ? this.tools.required(source) : borrowed(source),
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
    this.holders++;
    return { ...runtime, close: () => runtime.close().finally(() => this.release()) };
  }

  /** Its tool servers stop once the last run that uses them has ended. */
  async release(): Promise<void> {
    if (--this.holders === 0)
      await Promise.allSettled([...this.tools.shared, this.personalTools].map((source) => source.close()));
  }
}

/** Frozen, since every run's tools are given this one object. */
export function environmentOf(settings: TenantSettings, site: Pick<Site, "env" | "stateFolder">): Environment {
  const shared = Object.entries(site.env).filter(([variable]) => SHARED_VARIABLES.test(variable));
  return Object.freeze({ ...Object.fromEntries(shared), ...settings.env, LEGATO_HOME: site.stateFolder });
}
