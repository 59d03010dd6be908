import { systemClock } from "../core/clock.ts";
import { inTurns } from "../core/pacing.ts";
import { ancestorsOf, childOf, parentOf } from "../core/paths.ts";
import { codeOf } from "../system/errors.ts";
import { type Disk, explained, explainingErrors } from "./disk.ts";
import { isTempName, tempPrefix } from "./names.ts";
import type { Volume } from "./volume.ts";

/** Removes the temporary files that `owner` left near these paths, which withdraws whatever it had staged. */
export async function sweep(volume: Volume, paths: string[], owner: string, onChanged: (path: string) => void) {
  const folders = new Set(["."]);
  await volume.examineEach(paths, (path) => {
    if (!folders.has(parentOf(path))) for (const folder of ancestorsOf(path)) folders.add(folder);
  });
  const temps: string[] = [];
  await volume.examineEach(folders, (folder) => {
    if (volume.stat(folder)?.kind !== "folder") return;
    for (const name of explainingErrors(folder, () => volume.disk.list(volume.absolute(folder)))) {
      if (name.startsWith(tempPrefix(owner)) && isTempName(name)) temps.push(childOf(folder, name));
    }
  });
  const trees: string[] = [];
  await inTurns(systemClock, temps, (temp) => {
    const tree = explainingErrors(parentOf(temp), () => withdraw(volume.disk, volume.absolute(temp)));
    if (tree) trees.push(tree);
    onChanged(parentOf(temp));
  });
  for (const tree of trees) {
    await volume.disk.removeTree?.(tree).catch((error) => {
      throw explained(volume.relative(tree) ?? tree, error);
    });
  }
}

/** Gives the new name of a folder that has yet to be removed. */
function withdraw(disk: Disk, temp: string): string | undefined {
  try {
    if (disk.removeTree && disk.lstat(temp)?.kind === "folder") {
      // It loses its name first, or a deposed writer could land it half emptied. The new name is temporary too.
      const renamed = temp.replace(/\.tmp$/i, "-0.tmp");
      disk.rename(temp, renamed);
      return renamed;
    }
    disk.unlink(temp);
  } catch (error) {
    if (codeOf(error) !== "ENOENT") throw error;
  }
  return undefined;
}
