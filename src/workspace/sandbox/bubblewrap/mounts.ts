import { isWithin } from "../../../core/paths.ts";
import { sandboxProblems } from "../../../core/wording/commands.ts";
import { isInside } from "../../../system/paths.ts";
import type { Launch, SandboxSetup } from "../backend.ts";
import { statOf } from "../host-paths.ts";
import type { Reach } from "../reach.ts";
import type { StandIns } from "../stand-ins.ts";
import type { Survey, Surveyor } from "../survey.ts";
import { supportFolder } from "./init-script.ts";
import type { MachineView } from "./machine-view.ts";
import type { Overlay } from "./overlay.ts";
import type { PrivateFolders } from "./private-folders.ts";

/** bwrap takes 9,000 arguments at most, and each mount is slower than the last. */
const maxMounts = 2000;

/** What one command's file system is made of. */
export interface Layout {
  launch: Launch;
  survey: Survey;
  standIns: StandIns;
  own: PrivateFolders;
  /** Files that are made for it, such as git's settings. */
  support: string;
  /** One for each tree, or none if it writes at once. */
  overlays: Overlay[];
  granted: ReturnType<Surveyor["granted"]>;
  /** The folder of the hooks that the user runs in every repository, if there is one. */
  hooks: string[];
  /** What it may not change, if it writes at once. */
  frozen: string[];
}

const bind = (path: string) => ["--bind", path, path];
const readOnly = (path: string) => ["--ro-bind", path, path];

/** Arguments for bwrap. A later mount covers an earlier one. */
export function mountsFor(layout: Layout, setup: SandboxSetup, reach: Reach, view: MachineView): string[] {
  const { launch, own, support, overlays, granted, hooks } = layout;
  const masked = [
    ...view.masked,
    ...granted.sealed,
    ...view.secret.filter((path) => statOf(path) && granted.paths.some((folder) => isInside(path, folder))),
  ].filter((path) => !reach.holds(path));
  const emptied = (path: string) =>
    statOf(path)?.isDirectory() ? ["--tmpfs", path] : ["--ro-bind", "/dev/null", path];
  const inPlace = () => [
    ...reach.trees.filter((tree) => !reach.writable().includes(tree)).flatMap(readOnly),
    ...reach.writable().flatMap(bind),
  ];
  return [
    ...view.system,
    ...view.etc,
    ...["--proc", "/proc", "--dev", "/dev"],
    ...own.mounts(),
    ...view.toolchains,
    ...[...hooks, ...granted.paths].flatMap(readOnly),
    ...own.cacheMounts(launch),
    ...masked.flatMap(emptied),
    ...["--ro-bind", support, supportFolder],
    // Git prunes the records of a worktree whose `.git` file is missing, and cannot use one that is empty.
    ...reach.otherWorktrees().flatMap(({ mark }) => (mark ? ["--ro-bind", "/dev/null", mark] : [])),
    ...(overlays.length > 0 ? overlays.flatMap((overlay) => overlay.mountAt(overlay.tree)) : inPlace()),
    ...protections(layout, setup, reach),
    ...[...masked, "/dev", "/"].flatMap((path) => ["--remount-ro", path]),
  ];
}

/** A mount point can be neither renamed nor removed. */
function protections({ launch, survey, standIns, overlays, frozen }: Layout, setup: SandboxSetup, reach: Reach) {
  const { workspace } = setup;
  const hidden = survey.hidden.filter((path) => !launch.pending || workspace.stat(path));
  const sockets = overlays.length > 0 ? [] : survey.sockets;
  const held = frozen.filter(
    (path) => workspace.stat(path)?.kind !== "symlink" && !hidden.some((folder) => isWithin(path, folder)),
  );
  const absolute = (path: string) => reach.absolute(path);
  // Renaming a folder would carry what is in it out from under the rules. An overlay refuses that by itself.
  const writable = overlays.length > 0 ? [] : reach.writable();
  const pinned = new Set([...hidden, ...sockets, ...held].flatMap((path) => foldersAbove(absolute(path), writable)));
  if (hidden.length + sockets.length + held.length + pinned.size > maxMounts)
    throw new Error(sandboxProblems.tooManyHidden(maxMounts));
  return [
    ...[...pinned].sort().flatMap(bind),
    ...held.map(absolute).flatMap(readOnly),
    ...sockets.flatMap((path) => ["--ro-bind", "/dev/null", absolute(path)]),
    // Writable, since only then does the kernel record that a stand-in was read.
    ...hidden.flatMap((path) => ["--bind", standIns.placeOf(path), absolute(path)]),
  ];
}

/** Those between a path and the writable folder that holds it. */
function foldersAbove(path: string, writable: string[]): string[] {
  const parent = path.slice(0, path.lastIndexOf("/"));
  const isBetween = !writable.includes(parent) && writable.some((folder) => isInside(parent, folder));
  return parent && isBetween ? [parent, ...foldersAbove(parent, writable)] : [];
}
