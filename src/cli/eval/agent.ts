import { pathToFileURL } from "node:url";
import { LegatoError, messageOf } from "../../core/errors.ts";
import { isObject } from "../../core/json.ts";
import { refuseUnknownKeys } from "../../core/known-keys.ts";
import { Secrets } from "../../core/secrets.ts";
import { oneLine } from "../../core/text.ts";
import type { Case } from "../../eval/suite.ts";
import { checkOptions, RUNTIME_OPTIONS } from "../../runtime/known-options.ts";
import type { RuntimeOptions } from "../../runtime/options.ts";
import { serverPolicyOf } from "../../runtime/server-policy.ts";
import { confineServers } from "../../server/tenants/confine.ts";
import { readTenantSettings } from "../../server/tenants/settings.ts";
import { environmentOf } from "../../server/tenants/tenant.ts";
import { readSettingsBytes } from "../../settings/document.ts";
import { defaultsOf, loadSettings, policyLayers, type SettingsLayer } from "../../settings/index.ts";
import { stateFolder } from "../../system/state-folder.ts";
import type { ToolSource } from "../../tools/define-tool.ts";
import type { Confinable } from "../../tools/mcp/sandbox.ts";
import { borrowed, isSource } from "../../tools/registry.ts";
import { plainText } from "../../workspace/input-files.ts";
import type { Host } from "../host.ts";
import type { Settings } from "../settings.ts";

/** An application's own agent, as one trial has it. */
export interface Agent {
  options: RuntimeOptions;
  /** Those of a tenant's file. */
  layers: SettingsLayer[];
  /** What holds unless the suite or a flag says otherwise. */
  defaults: Settings;
  hasWorkspace: boolean;
  close(): Promise<void>;
}

/** A case, with the agent that it names. */
export interface Subject {
  source: Case;
  agent?: Agent;
}

export function hasWorkspace({ source, agent }: Subject): boolean {
  return source.setup.workspace ?? agent?.hasWorkspace ?? true;
}

/** Opens the agents that a suite names: a module that exports `createRuntime`'s options, or a tenant's file. */
export class Agents {
  /** The sources of a module that exports plain options, which every trial shares. */
  private readonly shared = new Set<ToolSource>();

  constructor(private readonly host: Host) {}

  /** Nothing, if the case names no agent. */
  async open({ setup }: Case): Promise<Agent | undefined> {
    if (!setup.agent) return undefined;
    const { value: file, field } = setup.agent;
    const { layers } = loadSettings({ env: this.host.env, policyFiles: setup.policy });
    const above = withoutUser(layers);
    try {
      return /\.(ya?ml|json)$/i.test(file) ? this.ofTenant(file, above) : await this.ofModule(file, above);
    } catch (error) {
      const cause = oneLine(new Secrets(this.host.env).mask(messageOf(error)), 400);
      return field.fail(`the agent cannot be loaded: ${cause}`);
    }
  }

  close(): Promise<void> {
    return closeAll([...this.shared]);
  }

  /** `above` are the organisation's settings and the suite's, which hold for its confined servers too. */
  private async ofModule(file: string, above: SettingsLayer[]): Promise<Agent> {
    const { default: exported } = await import(pathToFileURL(file).href);
    const isFresh = typeof exported === "function";
    const given = isFresh ? await exported() : exported;
    if (!isObject(given) || "run" in given)
      throw new LegatoError("usage", "Export createRuntime's options as the default, or a function that gives them.");
    refuseUnknownKeys("createRuntime", given, RUNTIME_OPTIONS);
    const options = given as RuntimeOptions;
    checkOptions(options);
    const sources = [options.tools ?? []].flat().filter(isSource);
    if (!isFresh) for (const source of sources) this.shared.add(source);
    const { model, flow, reasoningEffort, reasoningCalls, limits, policy = {}, env = this.host.env } = options;
    const { workspace = this.host.cwd(), hooks } = options;
    const own = policyLayers(policy, { env, workspace });
    const { mode = "ask", sandbox } = defaultsOf(own);
    // They start before any trial's runtime, and their grants name the agent's real folders.
    for (const source of sources as Confinable[])
      source.confineBy?.(() => serverPolicyOf([...above, ...own], workspace, env, { hooks }));
    return {
      options: withSourcesBorrowed(options),
      layers: [],
      defaults: {
        ...limits,
        ...{ flow, reasoningEffort, reasoningCalls, mode, sandbox },
        ...(typeof model === "string" && { model }),
      },
      hasWorkspace: options.workspace !== undefined,
      close: () => closeAll(isFresh ? sources : []),
    };
  }

  private ofTenant(file: string, above: SettingsLayer[]): Agent {
    const { env: server } = this.host;
    const settings = readTenantSettings(
      { text: plainText(readSettingsBytes(file) ?? new Uint8Array(), file), file },
      server,
    );
    const { layers, instructions, guidance } = settings;
    const env = environmentOf(settings, { env: server, stateFolder: stateFolder(server) });
    const { sources, secrets } = settings.toolsIn({ env, secrets: settings.secrets });
    confineServers(sources, { ...settings, layers: [...above, ...layers] }, env);
    const hasWorkspace = settings.workspaces !== undefined;
    const {
      model,
      baseUrl,
      flow,
      reasoningEffort,
      reasoningCalls,
      mode = "ask",
      sandbox,
      ...rest
    } = defaultsOf(layers);
    const { maxRounds, maxTokens, maxCost, maxOutputTokens, contextWindow } = rest;
    return {
      options: withSourcesBorrowed({
        ...{ env, instructions, guidance, tools: sources, todos: hasWorkspace },
        secrets: { ...secrets, ...settings.secrets },
      }),
      layers,
      defaults: {
        ...{ model, baseUrl, flow, reasoningEffort, reasoningCalls, mode, sandbox },
        ...{ maxRounds, maxTokens, maxCost, maxOutputTokens, contextWindow },
      },
      hasWorkspace,
      close: () => closeAll(sources),
    };
  }
}

/** A trial makes a runtime for each prompt, and its servers are to last through them all. */
function withSourcesBorrowed(options: RuntimeOptions): RuntimeOptions {
  if (!Array.isArray(options.tools)) return options;
  return { ...options, tools: options.tools.map((tool) => (isSource(tool) ? borrowed(tool) : tool)) };
}

async function closeAll(sources: ToolSource[]): Promise<void> {
  await Promise.allSettled(sources.map((source) => source.close()));
}

export function layersFor(agent: Agent | undefined, loaded: SettingsLayer[]): SettingsLayer[] {
  return agent ? [...withoutUser(loaded), ...agent.layers] : loaded;
}

/** An application reads no user's settings, so they must not change how its agent behaves here. */
function withoutUser(layers: SettingsLayer[]): SettingsLayer[] {
  return layers.filter(({ origin }) => origin !== "user");
}
