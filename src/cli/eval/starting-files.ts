import fs from "node:fs";
import { join } from "node:path";
import { digest } from "../../core/digest.ts";
import type { FileHistory } from "../../eval/file-history.ts";
import type { Recording } from "../../replay/recording.ts";
import { clearedPath } from "./folder.ts";

/** Puts every path that a session read or changed back as it found it. Gives those whose content is nowhere. */
export async function rebuildStart(recording: Recording, { start }: FileHistory, root: string): Promise<string[]> {
  const lost: string[] = [];
  const paths = [...start.keys()].sort();
  for (const path of paths.toReversed()) {
    if (start.get(path) === null && fs.lstatSync(join(root, path), { throwIfNoEntry: false }))
      fs.rmSync(clearedPath(root, path), { force: true });
  }
  for (const path of paths) {
    const known = start.get(path);
    if (known?.kind === "symlink") fs.symlinkSync(known.target, clearedPath(root, path));
    if (known?.kind === "folder" && !fs.lstatSync(join(root, path), { throwIfNoEntry: false })?.isDirectory())
      fs.mkdirSync(clearedPath(root, path));
    if (known?.kind !== "file" || contentOf(join(root, path), known.hash)) continue;
    // A large file that was only read is not in the journal, but may still stand where it did.
    const workspace = recording.info.workspace?.root;
    const bytes = (await recording.blob(known.hash)) ?? (workspace && contentOf(join(workspace, path), known.hash));
    if (bytes) fs.writeFileSync(clearedPath(root, path), bytes, { mode: known.mode });
    else lost.push(path);
  }
  return lost;
}

/** What a command may have changed unrecorded is asserted only if the workspace still bears it out. */
export function withConfirmedEnd({ info }: Recording, history: FileHistory): FileHistory {
  const confirmed = [...history.end].filter(([path, { entry }]) => {
    if (!history.unsure.has(path)) return true;
    const file = info.workspace && join(info.workspace.root, path);
    return file && (entry?.kind === "file" ? contentOf(file, entry.hash) : fs.existsSync(file) === (entry !== null));
  });
  return { ...history, end: new Map(confirmed) };
}

function contentOf(file: string, hash: string): Uint8Array | undefined {
  const bytes = fs.lstatSync(file, { throwIfNoEntry: false })?.isFile() ? fs.readFileSync(file) : undefined;
  return bytes && digest(bytes) === hash ? bytes : undefined;
}
