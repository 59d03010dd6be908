import { ancestorsOf, childOf, lastNameOf, parentOf } from "../../core/paths.ts";
import type { FileWorkspace } from "../../workspace/index.ts";
import { isStaged } from "../../workspace/layer/index.ts";
import { foldersNamedIn, globMatcher } from "./glob-pattern.ts";
import type { IsHidden } from "./hidden.ts";
import { type Hit, listFiles, type Searcher } from "./hits.ts";
import { ignoredFolders } from "./ignored.ts";
import type { Scope } from "./ripgrep.ts";
import { searchStaged } from "./staged.ts";

/** The files that a search is about. */
export interface Selection {
  /** A resolved path. */
  under: string;
  /** What paths must match, from there. */
  glob?: string;
  /** Instead, neither they nor their folders may match it. */
  excludes?: boolean;
}

/** The hits in the selected files, less those that policy hides. What git ignores counts only in a folder that is named. */
export async function* selectedHits(
  workspace: FileWorkspace,
  { under, glob, excludes = false }: Selection,
  { isHidden, signal }: { isHidden: IsHidden; signal: AbortSignal },
  searcher: Searcher,
): AsyncGenerator<Hit> {
  const kind = workspace.stat(under)?.kind;
  if (!kind || isHidden(under)) return;
  const scope: Scope = { root: workspace.root, under, signal };
  const run = (search: Searcher, where: Scope) =>
    isStaged(workspace) ? searchStaged(workspace, where, search) : search(where);

  const named = glob && !excludes ? foldersNamedIn(glob).map((name) => childOf(under, name)) : [];
  const asked = kind === "folder" ? [under, ...named].filter((folder) => folder !== ".") : [];
  const ignored = await ignoredFolders(workspace, asked, signal);
  const isWanted =
    ignored.length === 0 || ignored.includes(under)
      ? () => true
      : await widenedBy(new Set(ignored.map(lastNameOf)), run(listFiles, scope), under);
  const matches = glob ? await globMatcher(glob) : () => true;
  const passes = (path: string) => (excludes ? ![...ancestorsOf(path), path].some(matches) : matches(path));
  const relative = (path: string) => (under === "." ? path : path.slice(under.length + 1) || lastNameOf(path));

  for await (const hit of run(searcher, { ...scope, everything: ignored.length > 0 })) {
    const { path } = hit;
    if (passes(relative(path)) && isWanted(path) && !workspace.isReserved(path) && !isHidden(path)) yield hit;
  }
}

/** Accepts the files that are not ignored, and those in a folder of one of the `names` that stands among them. */
async function widenedBy(names: Set<string>, files: AsyncIterable<Hit>, under: string) {
  const usual = new Set([under]);
  for await (const { path } of files) for (const place of [...ancestorsOf(path), path]) usual.add(place);
  return (path: string) =>
    usual.has(path) || ancestorsOf(path).some((folder) => names.has(lastNameOf(folder)) && usual.has(parentOf(folder)));
}
