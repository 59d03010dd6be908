import { resolve } from "node:path";
import { ToolError } from "../../core/errors.ts";
import { isFile } from "../../system/paths.ts";
import { stateFolder } from "../../system/state-folder.ts";
import { hiddenCopies } from "../../workspace/hidden-copies.ts";
import { openWorkspace } from "../../workspace/index.ts";
import type { Host } from "../host.ts";

const MENTION = /(?<![\w@/.])@(?:"([^"\n]+)"|([^\s"，。、；：！？）]+))/g;

/**
 * The files that a message names with `@`. Pasted text may hold such a name too, so only a file that a tool could read
 * is attached. A word that names no file, such as `@types/node`, is only a word.
 */
export function mentionsIn(text: string, root: string, env: Host["env"], isHidden: (path: string) => boolean) {
  const workspace = openWorkspace(root, { protectedFolders: [stateFolder(env)] });
  const isCopy = hiddenCopies(workspace, isHidden);
  const [attached, refused] = [new Set<string>(), new Set<string>()];
  for (const [, quoted, bare = ""] of text.matchAll(MENTION)) {
    const names = quoted ? [quoted] : [bare, bare.replace(/[.,;:!?)\]']+$/, "")];
    const name = names.find((candidate) => isFile(resolve(root, candidate)));
    if (name === undefined) continue;
    try {
      const path = workspace.resolve(name, "read");
      if (isHidden(path) || isHidden(name) || isCopy(path)) refused.add(name);
      else attached.add(path);
    } catch (error) {
      if (!(error instanceof ToolError)) throw error;
      refused.add(name);
    }
  }
  return { attached: [...attached], refused: [...refused] };
}
