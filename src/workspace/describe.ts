import { createRequire } from "node:module";
import { head, unicodeEscape } from "../core/text.ts";
import { byteSize, diffWords } from "../core/wording/files.ts";
import type { Blobs, ChangeSet, Entry, FileChange } from "../core/workspace.ts";
import { decodeText } from "./encoding.ts";
import { countLines, countNewlines, sharedEnds } from "./lines.ts";

const extents = {
  /** `runLines` bounds a run of lines that are all added or all removed. */
  model: { chars: 8000, lineChars: 200, fileLines: 120, runLines: 40 },
  person: { chars: 1_000_000, lineChars: 100_000, fileLines: 20_000, runLines: 20_000 },
};
type Extent = (typeof extents)["model"];

const contextLines = 3;
/** Beyond these, finding the shortest diff costs more than a reader gains from it. */
const maxComparedChars = 1_000_000;
const maxEditLength = 400;

/** A line for each path, followed by a unified diff where text changes. */
export function describeChanges(
  { changes, blobs, movedFrom }: ChangeSet,
  reader: keyof typeof extents = "model",
  isHidden: (path: string) => boolean = () => false,
): string {
  const extent = extents[reader];
  const movedAway = new Set(movedFrom?.values());
  const shown = changes.filter(({ path }) => !movedAway.has(path));
  const lines: string[] = [];
  let room = extent.chars;

  for (const [index, change] of shown.entries()) {
    if (room <= 0) {
      lines.push(diffWords.morePaths(shown.length - index));
      break;
    }
    const source = movedFrom?.get(change.path);
    const title = source ? diffWords.moved(source, change.path) : titleOf(change);
    const body = source && !change.before ? [] : bodyOf(change, blobs, extent);
    const all = [
      title,
      ...(isHidden(change.path) ? body.filter((line) => reader === "person" && line.startsWith("+")) : body),
    ];
    for (const [count, line] of all.entries()) {
      if (room <= 0 || count > extent.fileLines) {
        lines.push(diffWords.moreLines(all.length - count));
        break;
      }
      const visible = withControlsEscaped(line, extent);
      lines.push(visible);
      room -= visible.length + 1;
    }
  }
  return lines.join("\n");
}

function titleOf({ path, before, after }: FileChange): string {
  if (before && after) return diffWords.changed(path, sketch(before), sketch(after));
  if (after) return diffWords.created(path, sketch(after));
  return before ? diffWords.deleted(path, sketch(before)) : path;
}

function sketch(entry: Entry): string {
  if (entry.kind === "file") return byteSize(entry.size);
  return entry.kind === "folder" ? diffWords.folder : diffWords.link(entry.target);
}

function bodyOf({ before, after }: FileChange, blobs: Blobs, extent: Extent): string[] {
  const modeChange =
    before && after && "mode" in before && "mode" in after && before.kind === after.kind && before.mode !== after.mode
      ? [diffWords.mode(before.mode, after.mode)]
      : [];
  const [oldHash, newHash] = [before, after].map((entry) => (entry?.kind === "file" ? entry.hash : undefined));
  if (oldHash === newHash) return modeChange;

  const [oldBytes, newBytes] = [oldHash, newHash].map((hash) => (hash ? blobs.get(hash) : new Uint8Array()));
  if (!oldBytes || !newBytes) return modeChange;
  const [oldText, newText] = [decodeText(oldBytes)?.text, decodeText(newBytes)?.text];
  if (oldText === undefined || newText === undefined) return [...modeChange, diffWords.binary];
  if (oldText === newText) return oldHash && newHash ? [...modeChange, diffWords.sameText] : modeChange;
  return [...modeChange, ...diffText(oldText, newText, extent)];
}

/** The hunks of a unified diff. */
export function diffText(before: string, after: string, extent: Extent = extents.person): string[] {
  const shared = sharedEnds(before, after);
  const start = shared.start === 0 ? 0 : before.lastIndexOf("\n", shared.start - 1) + 1;
  const end = before.length - linesForward(before, before.length - shared.end, 1);
  const [removed, added] = [before.slice(start, before.length - end), after.slice(start, after.length - end)];

  const lead = before.slice(linesBack(before, start, contextLines), start);
  const trail = before.slice(before.length - end, linesForward(before, before.length - end, contextLines));
  const skipped = countNewlines(before, 0, start - lead.length);

  if (!after.startsWith(before) && added !== "" && removed.length + added.length <= maxComparedChars) {
    const { structuredPatch } = createRequire(import.meta.url)("diff") as typeof import("diff");
    const options = { context: contextLines, maxEditLength };
    const patch = structuredPatch("", "", lead + removed + trail, lead + added + trail, "", "", options);
    if (patch) {
      return patch.hunks.flatMap((hunk) => [
        `@@ -${skipped + hunk.oldStart},${hunk.oldLines} +${skipped + hunk.newStart},${hunk.newLines} @@`,
        ...hunk.lines,
      ]);
    }
  }

  const range = (middle: string) => {
    const count = countLines(lead) + countLines(middle) + countLines(trail);
    return `${count === 0 ? 0 : skipped + 1},${count}`;
  };
  const header = `@@ -${range(removed)} +${range(added)} @@`;
  return [
    header,
    ...run(" ", lead, extent),
    ...run("-", removed, extent),
    ...run("+", added, extent),
    ...run(" ", trail, extent),
  ];
}

function run(sign: string, text: string, { runLines, lineChars }: Extent): string[] {
  const count = countLines(text);
  const lines = text.split("\n", Math.min(count, runLines)).map((line) => sign + head(line, lineChars));
  if (count > runLines) return [...lines, sign + diffWords.moreLines(count - runLines)];
  return count === 0 || text.endsWith("\n") ? lines : [...lines, diffWords.noFinalNewline];
}

function linesBack(text: string, lineStart: number, count: number): number {
  let at = lineStart;
  for (let step = 0; step < count && at > 0; step++) at = at < 2 ? 0 : text.lastIndexOf("\n", at - 2) + 1;
  return at;
}

function linesForward(text: string, from: number, count: number): number {
  let at = from;
  for (let step = 0; step < count; step++) at = text.indexOf("\n", at) + 1 || text.length;
  return at;
}

/** Someone approves a change by reading this on a terminal, where control characters could hide part of it. */
function withControlsEscaped(line: string, { lineChars }: Extent): string {
  const short = line.length > lineChars ? `${head(line, lineChars)}…` : line.replace(/\r$/, "");
  return short.replace(/(?!\t)[\p{Cc}\p{Bidi_Control}]/gu, unicodeEscape);
}
