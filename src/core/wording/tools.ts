import { plural } from "../text.ts";
import { byteSize } from "./files.ts";

/** These travel with every request, so every word is paid for many times. */
export const toolDescriptions = {
  write_file: "Write a whole file, creating folders. To replace an unread one, set overwrite.",
  append_file: "Append to a file, or create it.",
  edit_file: "Replace old_text, which must match exactly, and once unless replace_all.",
  make_dir: "Create a folder.",
  touch_file: "Create a file if absent.",
  copy_file: "Copy a file or folder to a full path.",
  move_file: "Move a file or folder to a full path.",
  delete_file: "Delete a file or folder.",
  read_file: "Read text as number|line, or images. offset (from 1), limit: lines.",
  list_dir: "List a folder.",
  glob: "Find files, like src/**/*.ts.",
  grep: "Search by regex. glob: like *.ts. context: lines around.",
  read_artifact: "Read shortened output by call id (c7). offset, limit: characters.",
  todo: "Set your checklist: [ ], [>] now, [x].",
  task: "Brief a fresh sub-agent, read-only unless write.",
};

export const todoWords = {
  progress: (done: number, total: number) => `${done} of ${total} done`,
  tooLong: (items: number, chars: number) => `The list may have ${items} items and ${chars} characters. Shorten it.`,
  kept: (checklist: string) => `[Legato: your to-do list stands as follows.]\n${checklist}`,
};

export const toolSummaries = {
  wrote: (bytes: number) => `wrote ${byteSize(bytes)}`,
  appended: (bytes: number) => `appended ${byteSize(bytes)}`,
  replaced: (count: number) => `replaced ${plural(count, "passage")}`,
  created: "created",
  alreadyThere: "already there",
  copied: (files: number) => `copied ${plural(files, "file")}`,
  moved: (files: number) => `moved ${plural(files, "file")}`,
  deleted: (files: number) => (files === 0 ? "deleted" : `deleted ${plural(files, "file")}`),
  readLines: (count: number) => `read ${plural(count, "line")}`,
  readCharacters: (count: number) => `read ${plural(count, "character")}`,
  found: (count: number, more: boolean) => `found ${count}${more ? " and more" : ""}`,
};

export const readWords = {
  empty: "[The file is empty.]",
  binary: (size: number) => `[A binary file of ${byteSize(size)}, which cannot be shown as text.]`,
  isFolder: (path: string) => `${path} is a folder. Use list_dir.`,
  pastEnd: (offset: number, total: number) => `There is no line ${offset}: the file has ${plural(total, "line")}.`,
  shortened: (line: number) =>
    `[Line ${line} is too long for a page and is cut short. Use run_command to see other parts of it.]`,
  more: (from: number, to: number, total: number | undefined) =>
    `[Lines ${from} to ${to}${total === undefined ? "" : ` of ${total}`}. Go on with offset ${to + 1}.]`,
};

export const listWords = {
  empty: "[The folder is empty.]",
  more: (count: number) => `[${count} more. Use glob to narrow the list.]`,
};

export const searchWords = {
  noFiles: "No files match. Files that git ignores are left out, unless you name their folder.",
  noMatches: "No matches. Files that git ignores are left out, unless you name their folder.",
  gap: "--",
  farMatch: (byte: number) => `[The match is at byte ${byte} of a line too long to show.]`,
  more: "[There are more. Narrow the search.]",
  emptyPattern: "The pattern is empty.",
  badPattern: (cause: string) => `The pattern cannot be used: ${cause}`,
  nulInPattern: "it holds a NUL character.",
  tooIntricate: "it is too long or has too many wildcards.",
  upwards: "it has .. after a wildcard.",
  unavailable: (cause: string) => `The search program could not run: ${cause}`,
  stopped: "The search was stopped before it finished.",
};

export const artifactWords = {
  unknown: (id: string) => `No output is kept for ${id}. Only a call whose result was shortened has one.`,
  pastEnd: (offset: number, total: number) =>
    `Offset ${offset} is past the end: the output has ${plural(total, "character")}.`,
  more: (end: number, total: number) => `[${end} of ${total} characters. Go on with offset ${end}.]`,
};
