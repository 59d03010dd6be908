import { systemClock } from "../core/clock.ts";
import { inTurns } from "../core/pacing.ts";
import { parentOf } from "../core/paths.ts";
import { Queues } from "../core/queues.ts";
import { codeOf } from "../system/errors.ts";
import { explained } from "./disk.ts";
import type { Volume } from "./volume.ts";

/** Remembers which paths have changed, and makes them durable on `sync`. */
export function flusherFor(volume: Volume) {
  const unsynced = new Set<string>();
  const onChanged = (path: string) => void unsynced.add(path).add(parentOf(path));
  const flushes = new Queues();
  return {
    onChanged,
    async sync(paths: Iterable<string> = []) {
      await inTurns(systemClock, paths, onChanged);
      // Two runs may share a workspace, and neither may return while the other is still flushing its files.
      await flushes.inTurn(volume.root, () => syncAll(volume, unsynced));
    },
  };
}

/** The path has gone since, or it is something that this user or platform cannot flush, such as a Windows folder. */
const unflushableCodes = ["ENOENT", "ENOTDIR", "ELOOP", "EISDIR", "EINVAL", "ENOTSUP", "EPERM", "EACCES", "EBADF"];

const flushesAtOnce = 8;
/** Past this, flushing the whole volume is quicker, even with whatever others have written to it. */
const mostFlushedSingly = 1000;

async function syncAll(volume: Volume, unsynced: Set<string>): Promise<void> {
  const flush = async (path: string) => {
    unsynced.delete(path);
    try {
      const absolute = volume.absolute(path);
      const kind = volume.disk.lstat(absolute)?.kind;
      if (kind === "file" || kind === "folder") await volume.disk.fsync(absolute);
    } catch (error) {
      const code = codeOf(error);
      if (code && unflushableCodes.includes(code)) return;
      unsynced.add(path);
      throw explained(path, error);
    }
  };
  const paths = [...unsynced];
  if (paths.length > mostFlushedSingly && volume.disk.syncfs) {
    // A path that changes again meanwhile must stay on the list.
    unsynced.clear();
    const folders = new Set<string>();
    await inTurns(systemClock, paths, (path) => folders.add(volume.absolute(parentOf(path))));
    if (await volume.disk.syncfs([...folders]).catch(() => false)) return;
    for (const path of paths) unsynced.add(path);
  }
  for (let start = 0; start < paths.length; start += flushesAtOnce) {
    await Promise.all(paths.slice(start, start + flushesAtOnce).map(flush));
  }
}
