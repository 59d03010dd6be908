import { existsSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import type { Environment } from "../core/environment.ts";
import type { Boundaries } from "../core/policy.ts";
import { listsOf } from "../policy/boundaries.ts";
import { createPolicy } from "../policy/index.ts";
import type { HookOptions } from "../settings/hooks.ts";
import { defaultsOf, policyLayers, type SettingsLayer } from "../settings/index.ts";
import { SETTINGS_FILE, userFile } from "../settings/places.ts";
import { policyViewOf } from "../settings/workspace-view.ts";
import { isInside, pathFrom, realPath } from "../system/paths.ts";
import { type FileWorkspace, openWorkspace } from "../workspace/index.ts";
import type { ServerPolicy } from "../workspace/sandbox/server/grant.ts";
import { hookOptionsOf, scriptsOf } from "./hooks.ts";

/**
 * What stays hidden and protected in the folders of confined MCP servers. A tenant's patterns are written for its
 * `workspaces`, so there they are tried from the workspace's top too. `hooks` are a program's own, besides those of the layers.
 */
export function serverPolicyOf(
  layers: SettingsLayer[],
  folder: string,
  env: Environment,
  { workspaces = [], hooks }: { workspaces?: string[]; hooks?: HookOptions[] } = {},
): ServerPolicy {
  const workspace = openWorkspace(folder);
  const { root } = workspace;
  const own = boundariesOf(layers, workspace, env);
  const scripts = scriptsOf(hookOptionsOf({ hooks }, defaultsOf(layers).hooks), root);
  const tops = workspaces.map(realPath);
  const spellings = (path: string) => {
    const absolute = resolve(root, path);
    return [path, ...tops.flatMap((top) => (isInside(absolute, top) && pathFrom(top, absolute)) || [])];
  };
  const hidden = (path: string) => spellings(path).filter((one) => own.hides(one, {}));
  return {
    root,
    boundaries: {
      ...own,
      policyFiles: [...(own.policyFiles ?? []), ...scripts],
      hides: (path) => hidden(path).length > 0,
      hidesByName: (path) => hidden(path).length > 0 && hidden(path).every((one) => own.hidesByName?.(one, {})),
    },
    isBeyondOrganisation: listsOf(layers, [], false).isBeyondOrganisation,
    boundariesAt: (other) => boundariesOfFolder(other, env),
    settingsFolder: dirname(userFile(env)),
  };
}

/** What another folder's own settings hide there, if it has any. */
export function boundariesOfFolder(folder: string, env: Environment): Boundaries | undefined {
  const from = join(folder, SETTINGS_FILE);
  return existsSync(from) ? boundariesOf(policyLayers({ from }, { env, workspace: folder })) : undefined;
}

function boundariesOf(layers: SettingsLayer[], workspace?: FileWorkspace, env?: Environment): Boundaries {
  // No call is judged by this policy, so neither the mode nor the confinement matters.
  const confinement = async () => ({ confined: true, overlay: false }) as const;
  return createPolicy({ mode: "ask", layers, confinement, ...policyViewOf(workspace, env) });
}
