import { homedir } from "node:os";
import { join, resolve } from "node:path";
import type { Environment } from "../../core/environment.ts";
import { isInside, pathFrom, realPath } from "../../system/paths.ts";

/** What a path in the lock starts from on this machine. */
export interface Place {
  root: string;
  env: Environment;
}

/**
 * A path as the lock holds it: `.` or `./docs` within the project, `~/notes` within the home folder, and else absolute.
 * A relative `path` starts from the project's root. Symlinks are resolved, so that a grant names what it really opens.
 */
export function portablePath(path: string, place: Place): string {
  const real = realPath(localPath(path, place));
  const starts = { ".": realPath(place.root), "~": realPath(homeOf(place.env)) };
  for (const [mark, folder] of Object.entries(starts)) {
    if (isInside(real, folder)) return real === folder ? mark : `${mark}/${pathFrom(folder, real)}`;
  }
  return real;
}

/** The absolute path that a path in the lock stands for here. */
export function localPath(path: string, { root, env }: Place): string {
  return resolve(root, /^~($|[\\/])/.test(path) ? join(homeOf(env), path.slice(1)) : path);
}

function homeOf(env: Environment): string {
  return env.HOME || env.USERPROFILE || homedir();
}

/** Whether one of these folders holds the path. All are as the lock holds them. */
export function isWithin(path: string, folders: string[]): boolean {
  return folders.some((folder) => `${path}/`.startsWith(`${folder}/`));
}
