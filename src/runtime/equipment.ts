import type { Confinement, Policy } from "../core/policy.ts";
import { createPolicy } from "../policy/index.ts";
import { checkCaps, defaultsOf, policyLayers } from "../settings/index.ts";
import { policyViewOf } from "../settings/workspace-view.ts";
import { stateFolder } from "../store/index.ts";
import { workspaceTools } from "../tools/builtin.ts";
import { createRegistry, type Registry } from "../tools/registry.ts";
import { webTools } from "../tools/web/index.ts";
import { type FileWorkspace, openWorkspace } from "../workspace/index.ts";
import { createSandbox, type Sandbox } from "../workspace/sandbox/index.ts";
import type { Internals, RuntimeOptions } from "./options.ts";

const NO_WORKSPACE: Confinement = { confined: false, chose: false, why: "There is no workspace to confine it to." };

/** What calls run on and are judged by. */
export interface Equipment {
  workspace?: FileWorkspace;
  sandbox?: Sandbox;
  policy: Policy;
  registry: Registry;
  approvals: "ask" | "deny" | "park";
}

export function equip(options: Omit<RuntimeOptions, "model">, internals: Internals): Equipment {
  const { env = process.env } = options;
  const home = stateFolder(env);
  const workspace =
    options.workspace === undefined
      ? undefined
      : openWorkspace(options.workspace, { disk: internals.disk, protectedFolders: [home] });
  const layers = [
    ...(internals.layers ?? []),
    ...policyLayers(options.policy ?? {}, { env, workspace: workspace?.root }),
  ];
  const { mode = "ask", sandbox: kind = "auto", approvals = "ask", readable, search } = defaultsOf(layers);
  checkCaps(layers, { mode, sandbox: kind });

  const policy = createPolicy({
    ...{ mode, layers, authorize: options.policy?.authorize },
    confinement: async () => sandbox?.confinement() ?? NO_WORKSPACE,
    ...policyViewOf(workspace),
  });
  const sandbox: Sandbox | undefined =
    workspace && createSandbox({ workspace, env, kind, stateFolder: home, boundaries: policy, readable });
  const builtIn = [
    ...(workspace ? workspaceTools(workspace, { env, sandbox, boundaries: policy }) : []),
    ...(workspace || search ? webTools({ boundaries: policy, env, search }) : []),
  ];
  return { workspace, sandbox, policy, approvals, registry: createRegistry(builtIn, options.tools ?? []) };
}
