import { LegatoError } from "../core/errors.ts";
import { providerToolName } from "../core/model.ts";
import type { Tool } from "../core/tool.ts";
import { loadGuidance } from "../guidance/index.ts";
import type { HookOptions } from "../settings/hooks.ts";
import type { Confinable } from "../tools/mcp/sandbox.ts";
import { fillPrompt, promptNamed } from "../tools/prompts.ts";
import type { Selection } from "../tools/registry.ts";
import { Registry } from "../tools/registry.ts";
import { checkNames, unguardedTargets } from "./name-checks.ts";
import type { Internals, Prompts, RuntimeOptions } from "./options.ts";
import type { Resources } from "./resources.ts";
import { checkScope, type Scope } from "./run-scope.ts";
import { serverPolicyOf } from "./server-policy.ts";

/** Lent tools may hold whatever their request did, so only those of the latest sessions are kept. */
const MOST_SESSIONS_WITH_LENT_TOOLS = 1000;

/** All of a runtime's tools: the built-in ones, the host's own, and those of its sources and guidance. */
export class Toolbox {
  readonly guidance?: ReturnType<typeof loadGuidance>;
  private readonly hooks: HookOptions[];
  private readonly registry: Registry;
  private readonly lent = new Map<string, Map<string, Tool>>();

  /** Throws if two tools have one name, or if policy names a tool that is not there. */
  constructor(
    { guidance, env = process.env, tools = [], hooks }: RuntimeOptions,
    private readonly internals: Internals,
    private readonly resources: Resources,
  ) {
    this.hooks = hooks ?? [];
    if (guidance)
      this.guidance = loadGuidance({ env, workspace: resources.workspace?.root, alone: internals.standsAlone });
    this.registry = new Registry(tools);
    const policy = () => serverPolicyOf(resources.layers, resources.workspace?.root ?? process.cwd(), env, { hooks });
    for (const source of tools as Confinable[]) source.confineBy?.(policy);
    const { clashes, all } = this.select(resources);
    if (clashes[0])
      throw new LegatoError("usage", `Two tools are named ${clashes[0]}. Rename yours, or give it another version.`);
    // A name may belong to a tool that a source has yet to list.
    if (!this.registry.hasSources) checkNames(resources.layers, [...all.values()], this.hooks);
  }

  /** One version of each tool. A dry run has `resources` of its own. */
  select({ builtIn }: Resources, selection?: Selection) {
    return this.registry.select([...builtIn, ...(this.guidance?.tools ?? [])], selection);
  }

  /** Asks the sources for their tools, and gives what went wrong. */
  refresh(signal: AbortSignal): Promise<string[]> {
    return this.registry.refresh(signal);
  }

  readonly prompts: Prompts = {
    list: async ({ abortSignal = new AbortController().signal } = {}) =>
      (await this.registry.prompts(abortSignal)).map(({ get: _get, ...info }) => info),
    get: async (name, args = {}, { abortSignal = new AbortController().signal } = {}) =>
      fillPrompt(promptNamed(await this.registry.prompts(abortSignal), name), args, abortSignal),
  };

  /** The constructor's checks again, once the sources have listed their tools. Gives warnings. */
  check({ all, clashes }: ReturnType<Toolbox["select"]>): string[] {
    if (this.registry.hasSources) checkNames(this.resources.layers, [...all.values()], this.hooks);
    if (clashes[0] && this.internals.refusesClashes)
      throw new LegatoError(
        "tools-missing",
        `Two tools are named ${clashes[0]}. Rename one, or give it another version.`,
      );
    return [
      ...clashes.map((name) => `Two tools are named ${name}, so the later is left out.`),
      ...unguardedTargets(this.resources.layers, [...all.values()]),
    ];
  }

  /** Throws if a run names a tool that is not here, or brings one whose name is taken or that policy misspells. */
  async checkScope({ stored, own }: Scope, signal: AbortSignal): Promise<void> {
    await this.refresh(signal);
    const { all, controls } = this.select(this.resources);
    const tools = [...all.values()].filter((tool) => !controls.includes(tool));
    checkScope(stored, [...tools.map(({ name }) => name), ...this.resources.providerTools.map(providerToolName)]);
    if (own.length > 0) checkNames(this.resources.layers, [...all.values(), ...own], this.hooks);
  }

  /** Keeps those of a framework's or a run's tools that have an `undo` or a `job`, for use after their run. */
  lend(session: string, tools: Tool[]): void {
    const all = this.lentTo(session);
    for (const tool of tools) if ("execute" in tool && (tool.undo || tool.job)) all.set(tool.name, tool);
    this.takeBack(session);
    if (all.size > 0) this.lent.set(session, all);
    const [oldest = ""] = this.lent.keys();
    if (this.lent.size > MOST_SESSIONS_WITH_LENT_TOOLS) this.takeBack(oldest);
  }

  lentTo(session: string): Map<string, Tool> {
    return new Map(this.lent.get(session));
  }

  takeBack(session: string): void {
    this.lent.delete(session);
  }

  watch(listener: () => void): () => void {
    return this.registry.watch(listener);
  }

  close(): Promise<void> {
    return this.registry.close();
  }
}
