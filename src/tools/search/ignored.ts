import { join } from "node:path";
import { childOf, parentOf } from "../../core/paths.ts";
import { codeOf } from "../../system/errors.ts";
import type { FileWorkspace } from "../../workspace/index.ts";
import { isStaged } from "../../workspace/layer/index.ts";
import { listFiles } from "./hits.ts";
import { Mirror } from "./mirror.ts";
import { isIgnoreFile } from "./staged.ts";

const probeName = "legato-probe";

/**
 * Those of the folders whose contents are ignored as a whole, whether by `dist/`, `dist/*` or a `*` inside. Ripgrep
 * decides, by whether it lists a file in a stand-in for each. The folders need not exist.
 */
export async function ignoredFolders(workspace: FileWorkspace, folders: string[], signal: AbortSignal) {
  if (folders.length === 0) return [];
  const { root } = workspace;
  const staged = isStaged(workspace) ? workspace.pending() : undefined;
  const rules = staged?.changes.filter(({ path }) => isIgnoreFile(path)) ?? [];
  let mirror: Mirror | undefined;
  try {
    mirror = new Mirror(root, new Set(rules.map(({ path }) => join(root, path))));
    for (const folder of folders) mirror.addFile(childOf(folder, probeName));
    for (const { path, after } of rules)
      if (after?.kind === "file") mirror.addFile(path, staged?.blobs.get(after.hash));
    const ignored = new Set(folders);
    for await (const { path } of listFiles({ root: mirror.root, under: ".", signal })) {
      if (path.endsWith(probeName)) ignored.delete(parentOf(path));
    }
    return [...ignored];
  } catch (error) {
    // With no room for temporary files, the files that are not ignored can still be searched.
    if (codeOf(error)) return [];
    throw error;
  } finally {
    mirror?.remove();
  }
}
