import { isAbsolute } from "node:path";
import { ToolError } from "../../core/errors.ts";
import { ancestorsOf } from "../../core/paths.ts";
import type { Boundaries } from "../../core/policy.ts";
import { denied } from "../../core/refusals.ts";
import type { SessionView, ToolContext } from "../../core/tool.ts";
import { callWords } from "../../core/wording/calls.ts";
import { pathProblems } from "../../core/wording/files.ts";
import { policyWords } from "../../core/wording/policy.ts";
import { tailsOf } from "../../policy/outside.ts";
import { isSensitive } from "../../policy/sensitive.ts";
import { pathFrom } from "../../system/paths.ts";
import { hiddenCopies } from "../../workspace/hidden-copies.ts";
import type { FileWorkspace } from "../../workspace/index.ts";
import { hiddenFrom, type IsHidden } from "../search/hidden.ts";

/** Package managers link such files from their caches. */
const INSTALLED = /\/(node_modules|site-packages)\//;

export interface Hiding {
  boundaries?: Boundaries;
  /** What the settings file of another folder hides there, if it has one. */
  boundariesAt?(folder: string): Boundaries | undefined;
}

/** Where a read leads, inside the workspace or outside it. */
export interface Place {
  path: string;
  isOutside: boolean;
  files: Pick<FileWorkspace, "stat" | "read" | "list">;
  isHidden: IsHidden;
}

/** For whoever is asked: the real path of a place outside the workspace. Empty for one inside it. */
export function previewOfPlace(workspace: FileWorkspace, written: string): string {
  const path = workspace.locate(written);
  if (!isAbsolute(path)) return "";
  return path === written ? path : `${written} → ${path}`;
}

export function placeOf(
  workspace: FileWorkspace,
  written: string,
  hiding: Hiding,
  call: ToolContext,
  session: SessionView,
): Place {
  const path = workspace.locate(written);
  const files = isAbsolute(path) ? workspace.outside : undefined;
  if (!files) return { path, isOutside: false, files: workspace, isHidden: hiddenFrom(call, hiding.boundaries) };

  // A background job may have turned a link since the gate looked.
  if (!session.wasAllowed?.(path)) throw new ToolError(callWords.changedMeanwhile(written, ""));
  const stat = files.stat(path);
  if (stat?.kind === "special") throw denied(pathProblems.special(written));
  // Its other names could be anywhere on the disk, and one may be a hidden file's.
  if (stat?.kind === "file" && stat.links > 1 && !INSTALLED.test(path)) throw denied(pathProblems.hardLinked(written));
  const isCopy = hiddenCopies(workspace, (own) => hiding.boundaries?.hides(own, call.principal, call.context) ?? false);
  const [byUs, byNeighbours] = [hiddenByPolicy(path, hiding, call), hiddenByNeighbours(path, hiding, call)];
  if (byNeighbours(path) || isCopy(pathFrom(workspace.root, path))) throw denied(policyWords.hidden(written));
  return { path, isOutside: true, files, isHidden: (entry) => byUs(entry) || byNeighbours(entry) };
}

/** Policy has judged `allowed` itself, which a rule that asks would otherwise hide. */
function hiddenByPolicy(allowed: string, { boundaries }: Hiding, { principal, context }: ToolContext): IsHidden {
  return (path) =>
    path !== allowed &&
    (isSensitive(path) || tailsOf(path).some((tail) => boundaries?.hides(tail, principal, context)));
}

/** Another project, or the top of a monorepo, may have settings of its own. They hold for what lies under them. */
function hiddenByNeighbours(place: string, { boundariesAt }: Hiding, { principal, context }: ToolContext): IsHidden {
  const neighbours = [...ancestorsOf(place), place].filter(Boolean).flatMap((folder) => {
    try {
      const boundaries = boundariesAt?.(folder);
      return boundaries ? { folder, boundaries } : [];
    } catch {
      throw denied(pathProblems.unreadableSettings(folder));
    }
  });
  return (path) =>
    neighbours.some(
      ({ folder, boundaries }) => path !== folder && boundaries.hides(pathFrom(folder, path), principal, context),
    );
}
