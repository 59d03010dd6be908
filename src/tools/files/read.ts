import { setImmediate } from "node:timers/promises";
import { digest } from "../../core/digest.ts";
import { ToolError } from "../../core/errors.ts";
import { childOf } from "../../core/paths.ts";
import type { Boundaries } from "../../core/policy.ts";
import { denied } from "../../core/refusals.ts";
import type { ExecutingTool, Execution, SeenFile } from "../../core/tool.ts";
import { byteSize, fileProblems } from "../../core/wording/files.ts";
import { listWords, readWords, toolSummaries } from "../../core/wording/tools.ts";
import { hiddenWords } from "../../core/wording/web.ts";
import { decodeText, detectFormat, pieceDecoder } from "../../workspace/encoding.ts";
import type { FileWorkspace } from "../../workspace/index.ts";
import { limits } from "../../workspace/limits.ts";
import { countLines } from "../../workspace/lines.ts";
import { flatInput } from "../flat-input.ts";
import { hiddenFrom, type IsHidden } from "../search/hidden.ts";
import { integer, onlyReads, pageChars, string } from "../traits.ts";
import { LinePager } from "./line-pager.ts";

/** Files up to this size are stored when read, so that a later conflict can show what changed. */
const maxKeptBytes = 256 * 1024;
const pieceBytes = 1024 * 1024;
const maxListed = 500;

export function readFile(workspace: FileWorkspace): ExecutingTool<{ path: string; offset?: number; limit?: number }> {
  return {
    ...onlyReads("read_file"),
    // Models that count from 0 mean the first line.
    ...flatInput({ path: string }, { offset: integer(0), limit: integer(1) }),
    effects: ({ path }) => [{ kind: "read", path }],
    async execute({ path: written, offset = 1, limit = Number.POSITIVE_INFINITY }, { signal }) {
      const path = workspace.resolve(written, "read");
      const stat = workspace.stat(path);
      if (!stat) throw new ToolError(fileProblems.missing(path));
      if (stat.kind === "folder") throw new ToolError(readWords.isFolder(path));
      const from = Math.max(1, offset);
      const pager = new LinePager(from, limit, pageChars);
      return stat.size > limits.fileBytes
        ? readInPieces(workspace, path, stat.size, pager, from, signal)
        : readWhole(path, workspace.read(path, 0, stat.size), pager, from);
    },
  };
}

function readWhole(path: string, bytes: Uint8Array, pager: LinePager, from: number): Execution {
  const hash = digest(bytes);
  const seen = (extent: SeenFile["extent"]) => ({
    saw: [{ path, hash, extent }],
    blobs: bytes.length <= maxKeptBytes ? new Map([[hash, bytes]]) : undefined,
  });
  const text = decodeText(bytes)?.text;
  if (text === undefined) return { output: readWords.binary(bytes.length), ...seen("part") };
  if (text === "") return { output: readWords.empty, ...seen("all") };

  pager.push(text);
  pager.end();
  const total = countLines(text);
  const to = from + pager.lines.length - 1;
  return { ...page(pager, from, total), ...seen(pager.shortened ? "part" : { from, to, total }) };
}

/** No file tool can change a file this large, so it needs no hash and is read only as far as the page. */
async function readInPieces(
  workspace: FileWorkspace,
  path: string,
  size: number,
  pager: LinePager,
  from: number,
  signal: AbortSignal,
): Promise<Execution> {
  const start = workspace.read(path, 0, pieceBytes);
  // End the sample on a whole character: at a newline, and on an even length if this may be UTF-16.
  const format = detectFormat(start.includes(0) ? start : start.subarray(0, start.lastIndexOf(0x0a) + 1 || undefined));
  if (!format) return { output: readWords.binary(size) };

  const decode = pieceDecoder(format.encoding);
  pager.push(decode(start).slice(format.bom ? 1 : 0));
  for (let offset = pieceBytes; offset < size && !pager.full; offset += pieceBytes) {
    await setImmediate(undefined, { signal });
    pager.push(decode(workspace.read(path, offset, pieceBytes)));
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

export function listDir(workspace: FileWorkspace, boundaries?: Boundaries): ExecutingTool<{ path?: string }> {
  function describe(folder: string, name: string, isHidden: IsHidden): string {
    const path = childOf(folder, name);
    if (isHidden(path)) return hiddenWords.entry(name);
    const stat = workspace.stat(path);
    if (stat?.kind === "folder") return `${name}/`;
    if (stat?.kind === "file") return `${name} (${byteSize(stat.size)})`;
    const link = stat?.kind === "symlink" ? workspace.entry(path) : null;
    return link?.kind === "symlink" ? `${name} -> ${link.target}` : name;
  }

  return {
    ...onlyReads("list_dir"),
    ...flatInput({}, { path: string }),
    effects: ({ path }) => [{ kind: "read", path: path || "." }],
    async execute(input, call) {
      const path = workspace.resolve(input.path || ".", "read");
      const isHidden = hiddenFrom(call, boundaries);
      if (isHidden(path)) throw denied(hiddenWords.folder(path));
      const stat = workspace.stat(path);
      if (stat?.kind !== "folder")
        throw new ToolError(stat ? fileProblems.notFolder(path) : fileProblems.missing(path));
      const names = workspace.list(path);
      const lines = names.slice(0, maxListed).map((name) => describe(path, name, isHidden));
      if (names.length > maxListed) lines.push(listWords.more(names.length - maxListed));
      return { output: lines.join("\n") || listWords.empty, summary: toolSummaries.found(names.length, false) };
    },
  };
}
