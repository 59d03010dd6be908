import { setImmediate } from "node:timers/promises";
import { digest } from "../../core/digest.ts";
import { ToolError } from "../../core/errors.ts";
import { childOf } from "../../core/paths.ts";
import { denied } from "../../core/refusals.ts";
import type { ExecutingTool, Execution, SeenFile } from "../../core/tool.ts";
import { byteSize, fileProblems, imageWords } from "../../core/wording/files.ts";
import { listWords, readWords, toolSummaries } from "../../core/wording/tools.ts";
import { hiddenWords } from "../../core/wording/web.ts";
import { decodeText, detectFormat, pieceDecoder } from "../../workspace/encoding.ts";
import { imageOf, imageTypeOf, isIntact, LARGEST_IMAGE_BYTES } from "../../workspace/images.ts";
import type { FileWorkspace } from "../../workspace/index.ts";
import { limits } from "../../workspace/limits.ts";
import { countLines } from "../../workspace/lines.ts";
import { flatInput, integer, string } from "../flat-input.ts";
import { onlyReads, pageChars } from "../traits.ts";
import { LinePager } from "./line-pager.ts";
import { type Hiding, type Place, placeOf, previewOfPlace } from "./places.ts";

/** Files up to this size are stored when read, so that a later conflict can show what changed. */
const maxKeptBytes = 256 * 1024;
const pieceBytes = 1024 * 1024;
const maxListed = 500;

const READ_INPUT = flatInput({ path: string }, { offset: integer(0), limit: integer(1) });

export function readFile(
  workspace: FileWorkspace,
  hiding: Hiding = {},
): ExecutingTool<{ path: string; offset?: number; limit?: number }> {
  return {
    ...onlyReads("read_file"),
    ...READ_INPUT,
    effects: ({ path }) => [{ kind: "read", path, mayBeOutside: true }],
    preview: ({ path }) => previewOfPlace(workspace, path),
    async execute({ path: written, offset = 1, limit = Number.POSITIVE_INFINITY }, call, session) {
      const { path, files, isOutside } = placeOf(workspace, written, hiding, call, session);
      const stat = files.stat(path);
      if (!stat) throw new ToolError(fileProblems.missing(path));
      if (stat.kind === "folder") throw new ToolError(readWords.isFolder(path));
      // Models that count from 0 mean the first line.
      const from = Math.max(1, offset);
      const pager = new LinePager(from, limit, pageChars);
      if (stat.size > limits.fileBytes) return readInPieces(files, path, stat.size, pager, from, call.signal);
      const { saw, blobs, ...result } = readWhole(path, files.read(path, 0, stat.size), pager, from);
      // No tool can change a file outside the workspace, so there is no conflict to prepare for.
      return isOutside ? result : { ...result, saw, blobs };
    },
  };
}

function readWhole(path: string, bytes: Uint8Array, pager: LinePager, from: number): Execution {
  const hash = digest(bytes);
  const seen = (extent: SeenFile["extent"]) => ({
    saw: [{ path, hash, extent }],
    blobs: bytes.length <= maxKeptBytes ? new Map([[hash, bytes]]) : undefined,
  });
  const image = readImage(path, bytes, bytes.length);
  if (image) return { ...image, ...seen("part") };
  const text = decodeText(bytes)?.text;
  if (text === undefined) return { output: readWords.binary(bytes.length), ...seen("part") };
  if (text === "") return { output: readWords.empty, ...seen("all") };

  pager.push(text);
  pager.end();
  const total = countLines(text);
  const to = from + pager.lines.length - 1;
  return { ...page(pager, from, total), ...seen(pager.shortened ? "part" : { from, to, total }) };
}

/** Nothing, unless the file starts as an image does. Throws if it is one that no provider would take. */
function readImage(path: string, bytes: Uint8Array, size: number): Execution | undefined {
  const kind = imageTypeOf(bytes)?.slice("image/".length).toUpperCase();
  if (!kind) return undefined;
  if (size > LARGEST_IMAGE_BYTES) throw new ToolError(imageWords.tooLarge(path, size, LARGEST_IMAGE_BYTES));
  const image = imageOf(bytes);
  if (!image || !isIntact(image)) throw new ToolError(imageWords.damaged(path, kind));
  return { output: imageWords.shown(kind, size), summary: imageWords.summary(kind), images: [image] };
}

/** No file tool can change a file this large, so it needs no hash and is read only as far as the page. */
async function readInPieces(
  files: Place["files"],
  path: string,
  size: number,
  pager: LinePager,
  from: number,
  signal: AbortSignal,
): Promise<Execution> {
  const start = files.read(path, 0, pieceBytes);
  const image = readImage(path, start, size);
  if (image) return image;
  // End the sample on a whole character: at a newline, and on an even length if this may be UTF-16.
  const format = detectFormat(start.includes(0) ? start : start.subarray(0, start.lastIndexOf(0x0a) + 1 || undefined));
  if (!format) return { output: readWords.binary(size) };

  const decode = pieceDecoder(format.encoding);
  pager.push(decode(start).slice(format.bom ? 1 : 0));
  for (let offset = pieceBytes; offset < size && !pager.full; offset += pieceBytes) {
    await setImmediate(undefined, { signal });
    pager.push(decode(files.read(path, offset, pieceBytes)));
  }
  pager.end();
  return page(pager, from, pager.full ? undefined : pager.linesPassed);
}

function page({ lines, shortened }: LinePager, from: number, total: number | undefined): Execution {
  if (total !== undefined && from > total) throw new ToolError(readWords.pastEnd(from, total));
  const to = from + lines.length - 1;
  const notes = [
    ...(shortened ? [readWords.shortened(to)] : []),
    ...(to === total ? [] : [readWords.more(from, to, total)]),
  ];
  return { output: [...lines, ...notes].join("\n"), summary: toolSummaries.readLines(lines.length) };
}

const LIST_INPUT = flatInput({}, { path: string });

export function listDir(workspace: FileWorkspace, hiding: Hiding = {}): ExecutingTool<{ path?: string }> {
  function describe({ path: folder, files, isOutside, isHidden }: Place, name: string): string {
    const path = folder === "/" ? `/${name}` : childOf(folder, name);
    if (isHidden(path)) return hiddenWords.entry(name);
    const stat = files.stat(path);
    if (stat?.kind === "folder") return `${name}/`;
    if (stat?.kind === "file") return `${name} (${byteSize(stat.size)})`;
    const link = stat?.kind === "symlink" && !isOutside ? workspace.entry(path) : null;
    return link?.kind === "symlink" ? `${name} -> ${link.target}` : name;
  }

  return {
    ...onlyReads("list_dir"),
    ...LIST_INPUT,
    effects: ({ path }) => [{ kind: "read", path: path || ".", mayBeOutside: true }],
    preview: ({ path }) => previewOfPlace(workspace, path || "."),
    async execute(input, call, session) {
      const place = placeOf(workspace, input.path || ".", hiding, call, session);
      const { path, files, isHidden } = place;
      if (isHidden(path)) throw denied(hiddenWords.folder(path));
      const stat = files.stat(path);
      if (stat?.kind !== "folder")
        throw new ToolError(stat ? fileProblems.notFolder(path) : fileProblems.missing(path));
      const names = files.list(path);
      const lines = names.slice(0, maxListed).map((name) => describe(place, name));
      if (names.length > maxListed) lines.push(listWords.more(names.length - maxListed));
      return { output: lines.join("\n") || listWords.empty, summary: toolSummaries.found(names.length, false) };
    },
  };
}
