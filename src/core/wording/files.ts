import { grouped, plural } from "../text.ts";

export function byteSize(bytes: number): string {
  if (bytes < 1024) return `${bytes} B`;
  const power = Math.min(3, Math.floor(Math.log2(bytes) / 10));
  return `${Number((bytes / 1024 ** power).toFixed(1))} ${"KMG"[power - 1]}B`;
}

export const pathProblems = {
  empty: "The path is empty.",
  controlCharacter: (path: string) => `The path ${JSON.stringify(path)} holds a control or broken character.`,
  tooLong: (start: string) => `The path ${start} is too long. Keep each name under 256 bytes, and use fewer folders.`,
  home: (path: string) => `${path}: ~ is not expanded. Give a path relative to the workspace.`,
  windowsStyle: (path: string) =>
    `${path} is a Windows path, and this is not Windows. Give a path relative to the workspace, with / between names.`,
  driveRelative: (path: string) => `${path} names a drive but no folder on it. Give a path relative to the workspace.`,
  reservedName: (name: string) => `Windows keeps the name ${name} for a device. Choose another.`,
  trailingDot: (name: string) => `Windows drops the dot or space at the end of "${name}". Leave it out.`,
  forbiddenCharacter: (name: string) => `${name}: names on Windows cannot hold any of < > : " | ? *`,
  outside: (path: string) => `${path} is outside the workspace. Only paths inside it can be used.`,
  outsideByLink: (path: string) => `${path} leads outside the workspace through a symbolic link.`,
  system: (path: string) => `${path} leads into /dev, /proc or /sys, which no tool may read.`,
  unreadableSettings: (folder: string) =>
    `The settings in ${folder} cannot be read, so Legato cannot tell which files they hide.`,
  linkLoop: (path: string) => `${path} leads into a loop of symbolic links.`,
  root: "The workspace itself cannot be moved or deleted.",
  git: (path: string) => `${path} is git's metadata, which only git may change.`,
  holdsGit: (folder: string, path: string) =>
    `${folder} holds git's metadata (${path}), so it cannot be copied, moved or deleted whole. Name the other entries in it one by one.`,
  reserved: (path: string) => `${path} belongs to the runtime and cannot be used.`,
  holdsReserved: (folder: string) =>
    `${folder} holds files of the runtime, so it cannot be copied, moved or deleted whole. Name the other entries in it one by one.`,
  hardLinked: (path: string) =>
    `${path} is a hard link outside the workspace, so it may be another name for a hidden file. Ask the user for a copy.`,
  special: (path: string) => `${path} is a pipe, socket or device, not a file.`,
  unreadableName: (path: string) => `${path} has just vanished, or its name is not valid Unicode.`,
};

const diskCauses: Record<string, string> = {
  EACCES: "permission denied",
  EPERM: "the operation is not permitted",
  EROFS: "the volume is read-only",
  ENOSPC: "the disk is full",
  EDQUOT: "the disk quota is used up",
  EBUSY: "another program is using it",
  ENOENT: "it, or its folder, is no longer there",
  EEXIST: "something else has just been created there. Look at it before trying again",
  ENOTEMPTY: "the folder holds entries that this call did not cover",
  ENAMETOOLONG: "the path is too long",
};

export const fileProblems = {
  disk: (path: string, code: string) => `${path}: ${diskCauses[code] ?? `the system reported ${code}`}.`,
  tooLarge: (path: string, size: number, limit: number) =>
    `${path} (${byteSize(size)}) is over the limit of ${byteSize(limit)} for a file that can be restored. Use run_command for it.`,
  treeTooLarge: (path: string, entries: number, bytes: number) =>
    `${path} holds more than one call can restore (${grouped(entries)} entries or ${byteSize(bytes)}). Take it in parts, or use run_command.`,
  contentLost: (path: string) => `The content to be written to ${path} is no longer stored.`,
  changedBeforeCommit: (path: string) =>
    `Conflict: ${path} was changed by someone else just now, and their version is kept. Read it again.`,
  withdrawn: "The prepared change was withdrawn before it was complete, because another process took over.",
  notRestored: (cause: string, second: string) =>
    `${cause} Restoring the paths already changed failed too, so check them. ${second}`,
  missing: (path: string) => `${path} does not exist.`,
  isFolder: (path: string) => `${path} is a folder. Give the full path of a file.`,
  notFolder: (path: string) => `${path} is not a folder.`,
  parentNotFolder: (path: string, parent: string) => `${path} cannot be created, because ${parent} is not a folder.`,
  readOnly: (path: string) => `${path} is read-only. Ask the user before changing its permissions.`,
  binary: (path: string) => `${path} is a binary file, so it cannot be changed as text.`,
  damagedText: (path: string, encoding: string) =>
    `${path} holds bytes that are not valid ${encoding}, which an edit would destroy. Replace it whole with write_file.`,
  brokenCharacter: "The text holds half of a surrogate pair, which no file can store.",
  unencodable: (path: string, encoding: string, character: string) =>
    `${path} is encoded in ${encoding}, which has no "${character}". Use another character or an escape, or delete the file and write it anew as UTF-8.`,
  samePlace: (path: string) => `The source and the destination are both ${path}.`,
  intoItself: (path: string) => `${path} cannot be put inside itself.`,
  destinationFolder: (path: string) =>
    `${path} is an existing folder. Give the whole new path as the destination, with the new name at its end.`,
  folderOverFile: (path: string) => `${path} is a file, and a folder cannot replace it. Delete it first.`,
  hardLinkBroken: (path: string, others: number) =>
    `${path} was changed, but it had ${plural(others, "other hard link")}, where the old content remains.`,
};

export const imageWords = {
  shown: (kind: string, size: number) => `[A ${kind} image of ${byteSize(size)}.]`,
  summary: (kind: string) => `read a ${kind} image`,
  tooLarge: (path: string, size: number, limit: number) =>
    `${path} (${(size / 1e6).toFixed(2)} MB) is over the limit of ${limit / 1e6} MB for an image. Read a copy that is scaled down.`,
  damaged: (path: string, kind: string) =>
    `${path} starts as a ${kind} image, but is damaged or cut short, so it cannot be shown.`,
};

export const conflicts = {
  unseen: (path: string, size: number, partly: boolean) =>
    `Conflict: ${path} already exists (${byteSize(size)}) and you have ${partly ? "seen only part of" : "not read"} it. Read it first, choose another path, or set overwrite to true to replace it.`,
  stale: (path: string, diff: string | undefined) =>
    `Conflict: ${path} has changed since you last saw it, and that version is kept. Read it again before replacing it.${diff ? `\nWhat changed:\n${diff}` : ""}`,
};

export const bodyProblems = {
  fenced: (path: string) =>
    `The content of ${path} is wrapped in a Markdown code fence, which would be saved as part of the file. Send it without the fence. If the fence belongs there, create the file with append_file.`,
  wrapped: (path: string) =>
    `The content of ${path} is wrapped in <content>, which would be saved as part of the file. Send it without that tag. If the tag belongs there, write the text in two calls, the second with append_file.`,
  copiedExample: "The dots in the example stand for your own values. Give the real path and content.",
  placeholder: (path: string, line: string) =>
    `The line "${line}" seems to stand for text that was left out, which ${path} would lose. Use edit_file on only the parts that change, or send the text in full. If the removal is meant, drop or reword that line.`,
  hunkMarker: (line: string) =>
    `new_text holds the patch marker "${line}", which would be saved in the file. Make one edit_file call for each change, without markers. If the marker belongs there, use write_file.`,
};

export const editProblems = {
  emptyOld: "old_text is empty. Give the text to replace, or use append_file or write_file.",
  noChange: "old_text and new_text are the same, so the edit would change nothing.",
  noMatch: (path: string) => `old_text does not occur in ${path}. Read the file and copy the text exactly.`,
  nearMatch: (path: string, line: number, actual: string) =>
    `old_text does not occur in ${path}. Line ${line} starts a passage that differs only in spacing or punctuation. As a JSON string, it is:\n${JSON.stringify(actual)}`,
  nearest: (path: string, numberedLines: string[]) =>
    `old_text does not occur in ${path}. The nearest text, as number|line, is:\n${numberedLines.join("\n")}`,
  ambiguous: (path: string, lines: number[], more: boolean) =>
    `old_text occurs more than once in ${path}, at lines ${lines.join(", ")}${more ? " and later" : ""}. Add surrounding text to single one out, or set replace_all to true.`,
};

export const diffWords = {
  created: (path: string, what: string) => `create ${path} (${what})`,
  deleted: (path: string, what: string) => `delete ${path} (${what})`,
  changed: (path: string, from: string, to: string) => `change ${path} (${from === to ? to : `${from} → ${to}`})`,
  moved: (from: string, to: string) => `move ${from} → ${to}`,
  folder: "folder",
  link: (target: string) => `link to ${target}`,
  mode: (from: number, to: number) => `mode ${from.toString(8)} → ${to.toString(8)}`,
  binary: "(binary content)",
  sameText: "(only the encoding differs)",
  noFinalNewline: "\\ No newline at end of file",
  moreLines: (count: number) => `… ${plural(count, "more line")}`,
  morePaths: (count: number) => `… ${plural(count, "more path")}`,
};
