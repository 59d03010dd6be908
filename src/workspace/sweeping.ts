import { ancestorsOf, childOf } from "../core/paths.ts";
import { codeOf } from "../system/errors.ts";
import { type Disk, explainingErrors } from "./disk.ts";
import { isTempName, tempPrefix } from "./names.ts";
import type { Volume } from "./volume.ts";

export function sweep(volume: Volume, paths: string[], owner: string): void {
  for (const folder of new Set([".", ...paths.flatMap(ancestorsOf)])) {
    if (volume.stat(folder)?.kind !== "folder") continue;
    for (const name of explainingErrors(folder, () => volume.disk.list(volume.absolute(folder)))) {
      if (!isTempName(name) || !name.startsWith(tempPrefix(owner))) continue;
      explainingErrors(folder, () => withdraw(volume.disk, volume.absolute(childOf(folder, name))));
    }
  }
}

function withdraw(disk: Disk, temp: string): void {
  try {
    if (disk.removeTree && disk.lstat(temp)?.kind === "folder") {
      // It loses its name first, or a deposed writer could land it half emptied. The new name is temporary too.
      const doomed = temp.replace(/\.tmp$/i, "-0.tmp");
      disk.rename(temp, doomed);
      disk.removeTree(doomed);
    } else disk.unlink(temp);
  } catch (error) {
    if (codeOf(error) !== "ENOENT") throw error;
  }
}
