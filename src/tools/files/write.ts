import { digest } from "../../core/digest.ts";
import { ToolError } from "../../core/errors.ts";
import { invalid } from "../../core/refusals.ts";
import type { Plan, PlanningTool, SeenFile, SessionView } from "../../core/tool.ts";
import { editProblems, fileProblems } from "../../core/wording/files.ts";
import { toolSummaries } from "../../core/wording/tools.ts";
import { withAttributesOf } from "../../core/workspace.ts";
import { type DecodedText, decodeText, encodeText, plainUtf8, type TextFormat } from "../../workspace/encoding.ts";
import type { FileWorkspace } from "../../workspace/index.ts";
import { usesCrlf, withLineEndings } from "../../workspace/lines.ts";
import { checkFileSize } from "../../workspace/snapshot.ts";
import { bodiesLast, boolean, flatInput, string } from "../flat-input.ts";
import { changesFiles } from "../traits.ts";
import { checkNoHunkMarkers, checkNoPlaceholder, checkNotFenced, checkNotFromExample } from "./body-checks.ts";
import { replaceText, toLf } from "./replace.ts";
import { checkReplaceable, hardLinkNews, newMode, openTarget, type Target } from "./targets.ts";

const WRITE_INPUT = bodiesLast(flatInput({ path: string, content: string }, { overwrite: boolean }), ["content"]);

export function writeFile(
  workspace: FileWorkspace,
): PlanningTool<{ path: string; overwrite?: boolean; content: string }> {
  return {
    ...changesFiles("write_file", ["content"]),
    ...WRITE_INPUT,
    effects: ({ path }) => [{ kind: "write", path }],
    async precheck({ path, overwrite = false }, settled, session) {
      if (!settled("path")) return;
      await checkReplaceable(workspace, openTarget(workspace, path), overwrite || !settled("overwrite"), session);
    },
    async plan({ path, content, overwrite = false }, session) {
      const target = openTarget(workspace, path);
      await checkReplaceable(workspace, target, overwrite, session);
      const old = target.existing && decodeText(target.existing.bytes);
      checkNotFromExample(target.path, content);
      checkNotFenced(target.path, content, old?.text);
      if (old) checkNoPlaceholder(target.path, content, old.text);

      const text = old ? withLineEndings(old.bom ? withoutBom(content) : content, usesCrlf(old.text)) : content;
      const bytes = encode(target.path, text, old ?? plainUtf8);
      return planContent(workspace, target, bytes, toolSummaries.wrote(bytes.length), "all");
    },
  };
}

const APPEND_INPUT = flatInput({ path: string, content: string });

export function appendFile(workspace: FileWorkspace): PlanningTool<{ path: string; content: string }> {
  return {
    ...changesFiles("append_file", ["content"]),
    ...APPEND_INPUT,
    effects: ({ path }) => [{ kind: "write", path }],
    precheck({ path }, settled) {
      if (settled("path")) textOf(openTarget(workspace, path));
    },
    async plan({ path, content }, session) {
      const target = openTarget(workspace, path);
      const unformatted = await beforeFormatting(target, session);
      const old = unformatted?.decoded ?? textOf(target);
      checkNotFromExample(target.path, content);
      const oldBytes = unformatted?.bytes ?? target.existing?.bytes ?? new Uint8Array();
      const text = withLineEndings(oldBytes.length > 0 ? withoutBom(content) : content, usesCrlf(old.text));
      const added = encode(target.path, text, { encoding: old.encoding, bom: false });
      const summary = toolSummaries.appended(added.length);
      return planContent(workspace, target, Buffer.concat([oldBytes, added]), summary, extentAfter(target, session));
    },
  };
}

const EDIT_BODIES = ["old_text", "new_text"];
const EDIT_INPUT = bodiesLast(
  flatInput({ path: string, old_text: string, new_text: string }, { replace_all: boolean }),
  EDIT_BODIES,
);

export function editFile(
  workspace: FileWorkspace,
): PlanningTool<{ path: string; replace_all?: boolean; old_text: string; new_text: string }> {
  function openForEditing(path: string) {
    const target = openTarget(workspace, path);
    if (!target.existing) throw new ToolError(fileProblems.missing(target.path));
    const old = textOf(target);
    const again = encodeText(old.text, old);
    if (!again || Buffer.compare(again, target.existing.bytes) !== 0) {
      throw new ToolError(fileProblems.damagedText(target.path, old.encoding));
    }
    return { target, old };
  }

  return {
    ...changesFiles("edit_file", EDIT_BODIES),
    ...EDIT_INPUT,
    effects: ({ path }) => [{ kind: "write", path }],
    precheck({ path }, settled) {
      if (settled("path")) openForEditing(path);
    },
    async plan({ path, old_text, new_text, replace_all = false }, session) {
      if (old_text === "") throw invalid(editProblems.emptyOld);
      if (old_text === new_text) throw invalid(editProblems.noChange);
      const { target, old: present } = openForEditing(path);
      const unformatted = (await beforeFormatting(target, session))?.decoded;
      const old = unformatted && toLf(unformatted.text).includes(toLf(old_text)) ? unformatted : present;
      checkNoHunkMarkers(target.path, new_text, old.text);
      checkNoPlaceholder(target.path, new_text, old_text, old.text);

      const { text, count } = replaceText(target.path, old.text, old_text, new_text, replace_all);
      const bytes = encode(target.path, text, old);
      return planContent(workspace, target, bytes, toolSummaries.replaced(count), extentAfter(target, session));
    },
  };
}

function textOf({ path, existing }: Target): DecodedText {
  const decoded = existing ? decodeText(existing.bytes) : { ...plainUtf8, text: "" };
  if (!decoded) throw new ToolError(fileProblems.binary(path));
  return decoded;
}

/**
 * The file as the model left it, if only a formatter has changed it since and the model has not seen the result. Its next
 * changes were written for that version, so they are made to it, and the formatter runs again.
 */
async function beforeFormatting({ path, existing }: Target, session: SessionView) {
  const { from, to } = session.knowledge(path)?.formatted ?? {};
  const bytes = from && to === existing?.entry.hash ? await session.blob(from) : undefined;
  const decoded = bytes && decodeText(bytes);
  return decoded && { bytes, decoded };
}

function withoutBom(text: string): string {
  return text.startsWith("\uFEFF") ? text.slice(1) : text;
}

function encode(path: string, text: string, format: TextFormat): Uint8Array {
  const bytes = encodeText(text, format);
  if (bytes) return bytes;
  const lacking = [...new Set(text)].find((character) => !encodeText(character, format));
  if (lacking === undefined || /\p{Cs}/u.test(lacking)) {
    throw invalid(fileProblems.brokenCharacter);
  }
  throw new ToolError(fileProblems.unencodable(path, format.encoding, lacking));
}

/** Changing part of a file leaves the model knowing as much of it as before. Stale knowledge must stay stale. */
function extentAfter({ path, existing }: Target, session: SessionView): SeenFile["extent"] | undefined {
  if (!existing) return "all";
  const known = session.knowledge(path);
  if (!known) return existing.entry.size === 0 ? "all" : undefined;
  if (known.hash !== existing.entry.hash) return undefined;
  return known.whole ? "all" : "part";
}

export function planContent(
  workspace: FileWorkspace,
  target: Target,
  bytes: Uint8Array,
  summary: string,
  extent: SeenFile["extent"] | undefined,
): Plan {
  const { path, parents, existing } = target;
  checkFileSize(path, bytes.length);
  const hash = digest(bytes);
  const saw = extent ? [{ path, hash, extent }] : [];
  const blobs = new Map([[hash, bytes]]);
  if (existing?.entry.hash === hash) return { changes: [], blobs, result: { output: "", summary, saw } };

  for (const [oldHash, old] of existing?.blobs ?? []) blobs.set(oldHash, old);
  const mode = existing?.entry.mode ?? newMode(workspace, path, 0o666);
  const after = withAttributesOf(existing?.entry, { kind: "file", hash, size: bytes.length, mode });
  return {
    changes: [...parents, { path, before: existing?.entry ?? null, after }],
    blobs,
    result: { ...hardLinkNews(workspace, target), summary, saw },
  };
}
