import type { LockEntry } from "./entry.ts";
import type { Installer, InstallerOptions } from "./installer.ts";

/** Nothing if the entry needs no sandbox, or this machine can hold it to its grant. */
export async function whyUnconfined(
  installer: Installer,
  { pin, grant }: LockEntry,
  { root, env }: InstallerOptions,
): Promise<string | undefined> {
  if (!installer.needsSandbox?.(pin)) return undefined;
  return (await import("../../workspace/sandbox/server/index.ts")).whyNoSandbox(env, root, grant);
}
