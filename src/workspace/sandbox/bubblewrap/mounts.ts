import { isWithin } from "../../../core/paths.ts";
import { sandboxProblems } from "../../../core/wording/commands.ts";
import { isInside } from "../../../system/paths.ts";
import type { Launch, SandboxSetup } from "../backend.ts";
import type { Hidden } from "../hidden-finder.ts";
import { statOf } from "../host-paths.ts";
import type { Reach } from "../reach.ts";
import type { StandIns } from "../stand-ins.ts";
import { supportFolder } from "./init-script.ts";
import type { MachineView } from "./machine-view.ts";
import type { Overlay } from "./overlay.ts";
import type { PrivateFolders } from "./private-folders.ts";

/** bwrap takes 9,000 arguments at most, and each mount is slower than the last. */
const maxMounts = 2000;

/** What one command's file system is made of. */
export interface Layout extends Hidden {
  launch: Launch;
  standIns: StandIns;
  own: PrivateFolders;
  /** Files that are made for it, such as git's settings. */
  support: string;
  /** One for each tree, or none if it writes at once. */
  overlays: Overlay[];
  /** The folder of the hooks that the user runs in every repository, if there is one. */
  hooks: string[];
  /** What only root may read of the system's folders. */
  rootOnly: string[];
  /** What it may not change, if it writes at once. */
  frozen: string[];
}

type Covers = Pick<Layout, "launch" | "survey" | "history" | "standIns" | "overlays" | "frozen">;

export const bind = (path: string) => ["--bind", path, path];
export const readOnly = (path: string) => ["--ro-bind", path, path];
export const emptied = (path: string) =>
  statOf(path)?.isDirectory() ? ["--tmpfs", path] : ["--ro-bind", "/dev/null", path];

/** Arguments for bwrap. A later mount covers an earlier one. */
export function mountsFor(layout: Layout, setup: SandboxSetup, reach: Reach, view: MachineView): string[] {
  const { launch, own, support, overlays, granted, hooks } = layout;
  const masked = [
    ...view.masked,
    ...layout.rootOnly,
    ...granted.sealed,
    ...view.secret.filter((path) => statOf(path) && granted.paths.some((folder) => isInside(path, folder))),
  ].filter((path) => !reach.holds(path));
  const inPlace = () => {
    const writable = writableBy(layout, reach);
    const worktrees = otherTreesIn(reach);
    return [
      ...reach.trees.filter((tree) => !writable.includes(tree)).flatMap(readOnly),
      ...writable.flatMap((folder) => [
        ...bind(folder),
        ...(folder === reach.gitFolder ? worktrees.flatMap(readOnly) : []),
      ]),
    ];
  };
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

/** A repository's settings can make a command that only reads run any program, which must then find nothing to write to. */
function writableBy({ launch, overlays }: Covers, reach: Reach): string[] {
  return overlays.length > 0 || launch.readOnly ? [] : reach.writable();
}

/** A mount point can be neither renamed nor removed. */
export function protections(layout: Covers, setup: SandboxSetup, reach: Reach) {
  const { launch, survey, history, standIns, overlays, frozen } = layout;
  const { workspace } = setup;
  const hidden = survey.hidden.filter((path) => !launch.pending || workspace.stat(path));
  const sockets = overlays.length > 0 ? [] : survey.sockets;
  const held = frozen.filter(
    (path) => workspace.stat(path)?.kind !== "symlink" && !hidden.some((folder) => isWithin(path, folder)),
  );
  const absolute = (path: string) => reach.absolute(path);
  // Renaming a folder would carry what is in it out from under the rules. An overlay refuses that by itself.
  const writable = writableBy(layout, reach);
  const others = otherTreesIn(reach);
  const isWritable = (path: string) =>
    writable.some((folder) => folder !== reach.gitFolder && isInside(path, folder)) ||
    !others.some((top) => isInside(path, top));
  const mounted = [...hidden, ...sockets, ...held, ...history.covered].map(absolute);
  const pinned = new Set(mounted.flatMap((path) => foldersAbove(path, writable)).filter(isWritable));
  const packs = history.stores.flatMap(({ packs }) => packs);
  if (mounted.length + pinned.size + 2 * packs.length > maxMounts)
    throw new Error(sandboxProblems.tooManyHidden(maxMounts));
  return [
    ...[...pinned].sort().flatMap(bind),
    ...held.map(absolute).flatMap(readOnly),
    ...history.mounts(),
    ...sockets.flatMap((path) => ["--ro-bind", "/dev/null", absolute(path)]),
    // Writable, since only then does the kernel record that a stand-in was read.
    ...hidden.flatMap((path) => ["--bind", standIns.placeOf(path), absolute(path)]),
  ];
}

/** The checkouts that lie in git's folder, but for the workspace itself. */
function otherTreesIn(reach: Reach): string[] {
  return reach.worktreesInGitFolder().filter((top) => !isInside(top, reach.root));
}

/** Those between a path and the writable folder that holds it. */
function foldersAbove(path: string, writable: string[]): string[] {
  const parent = path.slice(0, path.lastIndexOf("/"));
  const isBetween = !writable.includes(parent) && writable.some((folder) => isInside(parent, folder));
  return parent && isBetween ? [parent, ...foldersAbove(parent, writable)] : [];
}
