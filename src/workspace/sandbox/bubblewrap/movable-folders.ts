import fs from "node:fs";
import { join } from "node:path";
import { ancestorsOf, isWithin } from "../../../core/paths.ts";
import { attempt } from "../../../system/errors.ts";
import type { FileWorkspace } from "../../index.ts";
import { limits as fileLimits } from "../../limits.ts";
import { crossDeviceSigns } from "../hints.ts";
import { entriesOf, smallText } from "../host-paths.ts";
import type { SandboxLimits } from "../limits.ts";
import type { Reach } from "../reach.ts";

// An overlay that needs no privileges cannot rename a folder of its lower layer, nor hard-link a file of it and keep
// its identity. Both work on a copy in the top layer. Copying everything would be slow, so these choose what to copy.

/** Plain `mv` is left out, since it falls back on copying by itself. */
const renameSigns = /rename|\bgit\b.*\bmv\b|os\.replace|Files\.move/i;
const mostWords = 2000;

export interface Choice {
  reach: Reach;
  workspace: FileWorkspace;
  limits: SandboxLimits;
  /** No folder that holds one of these can be copied. */
  hidden: string[];
}

/** The folders that a command names, if it or a script that it names seems to rename something. */
export function foldersLikelyRenamed(command: string, choice: Choice): string[] {
  const scripts = pathsIn(command)
    .filter((path) => /\.([cm]?[jt]s|py|sh|rb|pl|php)$/.test(path) && !choice.hidden.includes(path))
    .map((path) => smallText(choice.reach.absolute(path)));
  const texts = [command, ...scripts].filter((text) => renameSigns.test(text));
  return thatFit(texts.flatMap(pathsIn), choice, 0.02);
}

/** For a command that has met the refusal: the folders that its error names, and then as many others as fit. */
export function foldersAfterRefusal(command: string, output: string, choice: Choice): string[] {
  const { root, gitFolder } = choice.reach;
  const complaints = output.split("\n").filter((line) => crossDeviceSigns.test(line));
  const named = pathsIn([...complaints, command].join("\n").replaceAll(`${root}/`, " "));
  // A local clone links git's objects.
  const objects = gitFolder && /hardlink/.test(output) ? [choice.reach.pathOf(join(gitFolder, "objects"))] : [];
  return thatFit([...objects, ...named, "."], choice, 0.2);
}

function pathsIn(text: string): string[] {
  const quoted = [...text.matchAll(/(?<=["'])[^"'\n]{1,200}(?=["'])/g)].map(([inner]) => inner);
  const words = [...quoted, ...text.split(/[\s"'`;&|(),=:<>]+/)].map((word) => word.replace(/^(\.\/)+|\/+$/g, ""));
  return [...new Set(words)].filter((word) => /^(?!\/|\.$|(.*\/)?\.\.(\/|$))[^\0]+$/.test(word)).slice(0, mostWords);
}

/** Those of the candidates that fit in this share of the limits on changes. `.` stands for whatever else fits. */
function thatFit(candidates: string[], { reach, workspace, limits, hidden }: Choice, share: number): string[] {
  const room = { entries: limits.changedEntries * share, bytes: limits.changedBytes * share };
  const blocked = new Set([".", ...hidden.flatMap(ancestorsOf)]);
  const chosen: string[] = [];
  const opensUp = candidates.includes(".");
  const queue = [...candidates];
  for (const path of queue) {
    const absolute = reach.absolute(path);
    // The workspace is asked, and not the disk, so that a dry run's new folders count.
    const isFolder = Buffer.byteLength(path) < 256 && workspace.stat(path)?.kind === "folder";
    if (!isFolder || [...chosen, ...hidden].some((other) => isWithin(path, other))) continue;
    const size = blocked.has(path) ? undefined : sizeWithin(absolute, room);
    if (size) {
      chosen.push(path);
      room.entries -= size.entries;
      room.bytes -= size.bytes;
    } else if (opensUp && blocked.has(path)) {
      queue.push(...workspace.list(path).map((name) => reach.child(path, name)));
    }
  }
  return chosen.filter((path) => !chosen.some((other) => other !== path && isWithin(path, other)));
}

/** Nothing, as soon as it is plain that the folder does not fit. */
function sizeWithin(top: string, room: { entries: number; bytes: number }) {
  const size = { entries: 0, bytes: 0 };
  const folders = [top];
  for (const folder of folders) {
    for (const entry of entriesOf(folder)) {
      const path = join(folder, entry.name);
      let bytes = 0;
      if (entry.isDirectory()) folders.push(path);
      else if (!entry.isFile() && !entry.isSymbolicLink()) return undefined;
      else attempt(() => (bytes = fs.lstatSync(path).size));
      size.entries++;
      size.bytes += bytes;
      if (bytes > fileLimits.fileBytes || size.entries > room.entries || size.bytes > room.bytes) return undefined;
    }
  }
  return size;
}
