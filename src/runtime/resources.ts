import { LegatoError } from "../core/errors.ts";
import type { Hook } from "../core/hook.ts";
import type { ProviderTool } from "../core/model.ts";
import type { Boundaries, Confinement, Offering, Policy } from "../core/policy.ts";
import type { ProjectChecks } from "../core/project-checks.ts";
import { Secrets } from "../core/secrets.ts";
import type { Tool } from "../core/tool.ts";
import { createPolicy, type Mode } from "../policy/index.ts";
import { checkCaps, defaultsOf, policyLayers, type SettingsLayer } from "../settings/index.ts";
import { policyViewOf } from "../settings/workspace-view.ts";
import { stateFolder } from "../system/state-folder.ts";
import { workspaceTools } from "../tools/builtin.ts";
import { tokensOnDisk } from "../tools/mcp/oauth/storage.ts";
import { taskTool } from "../tools/task.ts";
import { todoTool } from "../tools/todo.ts";
import { webTools } from "../tools/web/index.ts";
import { type FileWorkspace, openWorkspace } from "../workspace/index.ts";
import { openStagedWorkspace } from "../workspace/layer/index.ts";
import { createSandbox, type Sandbox } from "../workspace/sandbox/index.ts";
import { LearnedSecrets } from "../workspace/sandbox/learned-secrets.ts";
import { projectChecksOf } from "./checks.ts";
import { withCircumstances } from "./circumstances.ts";
import { hookOptionsOf, hooksOf, scriptsOf } from "./hooks.ts";
import type { Internals, RuntimeOptions } from "./options.ts";
import { boundariesOfFolder } from "./server-policy.ts";

const NO_WORKSPACE: Confinement = { confined: false, chose: false, why: "There is no workspace to confine it to." };

/** What calls run on and are judged by. */
export interface Resources {
  workspace?: FileWorkspace;
  sandbox?: Sandbox;
  policy: Policy & Boundaries & Offering;
  secrets: Secrets;
  learned?: LearnedSecrets;
  mode: Mode;
  layers: SettingsLayer[];
  builtIn: Tool[];
  checks?: ProjectChecks;
  hooks: Hook[];
  providerTools: ProviderTool[];
  approvals: "ask" | "deny" | "park";
  /** The workspace is a dry run's layer. */
  isLayer: boolean;
  /** The same, judged in another mode. Throws if settings cap the mode below that. */
  inMode(mode: Mode): Resources;
}

const withoutRules = (layer: SettingsLayer): SettingsLayer => ({ ...layer, rules: [] });

/** For a dry run the workspace is a fresh layer over the real one, and no host can be reached. */
export function openResources(options: RuntimeOptions, internals: Internals, dryRun = false): Resources {
  const { env = process.env, workspace: root } = options;
  const home = stateFolder(env);
  const opening = {
    disk: internals.disk,
    env,
    protectedFolders: [home],
    isHidden: (path: string): boolean => policy.hides(path, {}),
    // A server's machine holds other tenants' files, and a policy that only observes would ask nobody.
    readsOutside: !internals.mustConfine && !internals.observes,
  };
  const layer = dryRun && root !== undefined ? openStagedWorkspace(root, opening) : undefined;
  const workspace = root === undefined ? undefined : (layer ?? openWorkspace(root, opening));
  const layers = [
    ...(internals.layers ?? []),
    ...policyLayers(options.policy ?? {}, { env, workspace: workspace?.root }),
  ];
  const defaults = defaultsOf(layers);
  const { mode = "ask", sandbox: kind = "auto", approvals = "ask", readable, search, providerTools = [] } = defaults;
  checkCaps(layers, { mode, sandbox: kind });

  const confinement = async (): Promise<Confinement> => sandbox?.confinement() ?? NO_WORKSPACE;
  // What a dry run writes is asked about afterwards, all at once.
  const judged = (given: Mode) => (dryRun && given === "ask" ? "edit" : given);
  const judgedIn = judged(mode);
  const hooks = hookOptionsOf(options, defaults.hooks);
  const setup = {
    mode: judgedIn,
    layers,
    scripts: workspace && scriptsOf(hooks, workspace.root),
    authorize: options.policy?.authorize,
    mustConfine: internals.mustConfine,
    confinement,
    ...policyViewOf(workspace, env),
  };
  const policy = createPolicy(setup);
  // A rule that is only being tried out must not hide files or hosts from searches and commands either.
  const enforced = internals.observes ? createPolicy({ ...setup, layers: layers.map(withoutRules) }) : policy;
  const boundaries: Boundaries = dryRun ? { ...enforced, listsHosts: false } : enforced;
  const boundariesAt = (folder: string) => boundariesOfFolder(folder, env);
  const sandbox: Sandbox | undefined =
    internals.sandbox ??
    (workspace &&
      createSandbox({
        workspace,
        env,
        kind,
        stateFolder: home,
        boundaries,
        boundariesAt,
        readable,
        multiTenant: internals.mustConfine,
      }));
  const secrets =
    internals.secrets ?? new Secrets(env, options.secrets, internals.outerSecrets).follow(() => tokensOnDisk(env));
  const learned = workspace && new LearnedSecrets(home, workspace.id, secrets);
  const builtIn = [
    ...(workspace
      ? workspaceTools(workspace, { env, sandbox, boundaries, boundariesAt, learned, pending: layer?.pending })
      : []),
    ...(workspace || search ? webTools({ boundaries, env, search }) : []),
    ...(options.todos ? [todoTool()] : []),
    ...(options.subagents && options.model ? [taskTool()] : []),
  ];
  // A remote server's tools may change things, and nothing here could stop or stage that.
  const enabled = providerTools.flatMap((tool): ProviderTool[] => {
    if (tool.kind !== "mcp") return [tool];
    const { tokenVariable, ...server } = tool;
    if (tokenVariable && !env[tokenVariable])
      throw new LegatoError("missing-key", `Set ${tokenVariable}: the provider tool ${tool.name} needs it.`);
    return dryRun || mode === "read-only" ? [] : [{ ...server, token: tokenVariable && env[tokenVariable] }];
  });
  const mayLeaveSandbox = !internals.mustConfine && !layers.some(({ caps }) => caps?.sandbox === "auto");
  function inMode(other: Mode): Resources {
    if (judged(other) === judgedIn) return resources;
    checkCaps(layers, { mode: other });
    return {
      ...resources,
      mode: judged(other),
      policy: withCircumstances(createPolicy({ ...setup, mode: judged(other) }), confinement),
      providerTools: enabled.filter(({ kind }) => kind !== "mcp" || other !== "read-only"),
    };
  }
  const resources: Resources = {
    inMode,
    isLayer: dryRun,
    workspace,
    sandbox,
    policy: withCircumstances(policy, confinement),
    secrets,
    learned,
    mode: judgedIn,
    layers,
    approvals,
    builtIn,
    checks: projectChecksOf(options, defaults, { sandbox, boundaries, learned, pending: layer?.pending }),
    // What is only being observed must not be refused.
    hooks: internals.observes ? [] : hooksOf(hooks, { sandbox, learned, pending: layer?.pending, mayLeaveSandbox }),
    providerTools: enabled,
  };
  return resources;
}
