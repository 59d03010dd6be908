import { basename, dirname, sep } from "node:path";
import type { Environment } from "../../core/environment.ts";
import { LegatoError } from "../../core/errors.ts";
import type { SettingsLayer } from "../../settings/index.ts";
import { isInside, realPath } from "../../system/paths.ts";

export interface Site {
  env: Environment;
  /** Holds a folder for each tenant, and in it one for each workspace. */
  workspaces: string;
  stateFolder: string;
  /** Other nodes, with state folders of their own, drive this one's runs. */
  isCluster?: boolean;
  /** Where other systems reach the API, which they need for callbacks. */
  publicUrl?: string;
}

/** Throws for a folder through which a tenant would reach the database, or every tenant's files. */
export function checkApart({ workspaces, stateFolder }: Site, folders: string[]): void {
  for (const folder of folders) {
    const held = [stateFolder, workspaces].find((own) => isInside(realPath(own), realPath(folder)));
    if (held) throw new LegatoError("usage", `${folder} holds the server's own ${held}. Name a folder that does not.`);
  }
}

/** For callers, paths start at the folder of the tenant's file. */
export function withoutFolder(message: string, folder: string | undefined): string {
  if (folder === undefined || dirname(folder) === folder) return message;
  return message
    .replaceAll(`file://${folder}`, folder)
    .replaceAll(folder + sep, `.${sep}`)
    .replaceAll(folder, ".");
}

/** A budget that runs out tells the caller where it was set, for which the file's name is enough. */
export function withoutHostPaths(layer: SettingsLayer): SettingsLayer {
  const limits = layer.budgets.limits.map((limit) => ({ ...limit, source: basename(limit.source) }));
  return { ...layer, budgets: { ...layer.budgets, limits } };
}
