import { resolve } from "node:path";
import { commandWords } from "../../../core/wording/commands.ts";
import { isInside, realPath } from "../../../system/paths.ts";
import type { Launch, SandboxSetup } from "../backend.ts";
import { statOf } from "../host-paths.ts";
import type { Reach } from "../reach.ts";
import { supportFolder } from "./init-script.ts";
import type { MachineView } from "./machine-view.ts";
import type { PrivateFolders } from "./private-folders.ts";

const pathPattern = /(?<![\w.:/~$}-])(?:~|\$HOME|\$\{HOME\}|\.\.)?\/[^\s"'`;&|()<>:,*?]+/g;
const mostCandidates = 100;
const mostNamed = 5;
const outputChars = 8000;
const temporary = ["/tmp", "/var/tmp"];

/**
 * Notes on the paths, named by a command or by its errors, that are not in the sandbox as they are on this machine.
 * Without them, "No such file" would send the model looking for a fault that is not there.
 */
export function notesOnUnseenPaths(
  { launch, own, errors }: { launch: Launch; own: PrivateFolders; errors: string },
  { env, multiTenant }: SandboxSetup,
  reach: Reach,
  view: MachineView,
): string[] {
  // They would tell a tenant which of other people's files exist.
  if (multiTenant) return [];
  const shown = [...view.shown, ...reach.trees, ...(launch.reads ?? []), "/proc", "/dev", supportFolder];
  const candidates = (text: string) =>
    [...new Set(text.match(pathPattern))].slice(0, mostCandidates).flatMap((written) => {
      const path = resolve(reach.root, written.replace(/^(~|\$HOME|\$\{HOME\})/, env.HOME ?? "/").replace(/\.$/, ""));
      const isShown = shown.some((folder) => isInside(path, folder) || isInside(folder, path));
      const isSecret = view.secret.some((folder) => isInside(realPath(path), folder));
      return isShown || isSecret || temporary.includes(path) ? [] : { written, path };
    });
  const isPrivate = (path: string) => statOf(own.realPathOf(path) ?? "") !== undefined;

  const named = candidates(launch.command);
  const missing = [...named, ...candidates(errors.slice(-outputChars))].filter(
    ({ path }) => statOf(path) && !isPrivate(path),
  );
  const diverted = named.filter(
    ({ written, path }) => !launch.readOnly && isPrivate(path) && !temporary.some((one) => written.startsWith(one)),
  );
  const listed = (found: { path: string }[]) => [...new Set(found.map(({ path }) => path))].slice(0, mostNamed);
  return [
    ...(missing.length > 0 ? [commandWords.unseen(listed(missing))] : []),
    ...(diverted.length > 0 ? [commandWords.diverted(listed(diverted))] : []),
  ];
}
