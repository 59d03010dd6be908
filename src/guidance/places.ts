import { existsSync, realpathSync } from "node:fs";
import { dirname, join } from "node:path";
import type { Environment } from "../core/environment.ts";
import { guidanceProblems } from "../core/wording/guidance.ts";
import { userFile } from "../settings/places.ts";
import type { Fence } from "./reading.ts";

export interface Project {
  /** A real path, as are the others. */
  workspace: string;
  /** From the project's root down to the workspace. */
  folders: string[];
  /** A project may be untrusted, so its links must stay inside it. */
  fence: Fence;
}

export interface Places {
  userFolder: string;
  project?: Project;
}

/** A workspace that is `alone` is no part of any project above it. */
export function placesOf(env: Environment, workspace: string | undefined, alone = false): Places {
  const userFolder = dirname(userFile(env));
  // Whoever opens the workspace reports that it is missing.
  if (workspace === undefined || !existsSync(workspace)) return { userFolder };
  const real = realpathSync.native(workspace);
  const folders = alone ? [real] : foldersFromRoot(real);
  const fence = { folder: folders[0] ?? real, breach: guidanceProblems.outsideProject };
  return { userFolder, project: { workspace: real, folders, fence } };
}

function foldersFromRoot(workspace: string): string[] {
  const folders: string[] = [];
  for (let folder = workspace; folder !== folders[0]; folder = dirname(folder)) {
    folders.unshift(folder);
    if (existsSync(join(folder, ".git"))) return folders;
  }
  return [workspace];
}

/** A folder that holds skills or commands. */
export interface Shelf {
  shelf: string;
  fence?: Fence;
}

/** The project's folders of these names, whether or not they exist, from the workspace up to the project's root. */
export function projectShelves(project: Project | undefined, names: string[]): Shelf[] {
  if (!project) return [];
  const { folders, fence } = project;
  return folders.toReversed().flatMap((folder) => names.map((name) => ({ shelf: join(folder, name), fence })));
}
