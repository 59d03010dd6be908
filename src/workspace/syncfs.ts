import { execFile } from "node:child_process";
import fs from "node:fs";
import { systemClock } from "../core/clock.ts";
import { inTurns } from "../core/pacing.ts";
import { attempt } from "../system/errors.ts";

/** ext4, XFS, Btrfs, F2FS, ZFS, overlayfs and tmpfs. On FUSE or a network, `syncfs` may promise less than `fsync`. */
const LOCAL_TYPES = [0xef53, 0x58465342, 0x9123683e, 0xf2f52010, 0x2fc12fc1, 0x794c7630, 0x01021994];

/** Flushes the Linux file systems that hold these folders. False if that failed, or would not be enough. */
export async function syncfs(folders: string[]): Promise<boolean> {
  const byDevice = new Map<number, string>();
  const areLocal = () => [...byDevice.values()].every((folder) => LOCAL_TYPES.includes(fs.statfsSync(folder).type));
  await inTurns(systemClock, folders, (folder) => {
    const stat = fs.lstatSync(folder, { throwIfNoEntry: false });
    if (stat?.isDirectory()) byDevice.set(stat.dev, folder);
  });
  let isEnough = false;
  attempt(() => {
    isEnough = byDevice.size > 0 && areLocal();
  });
  if (!isEnough) return false;
  // Node has no binding for the system call.
  return new Promise((resolve) =>
    execFile("/bin/sync", ["-f", ...byDevice.values()], { env: {} }, (error) => resolve(!error)),
  );
}
