import type { ToolCallContent } from "@agentclientprotocol/sdk";
import { applyPatch } from "diff";
import { alwaysShown } from "../core/generated.ts";
import type { SessionKey, Store } from "../core/store.ts";
import { diffWords } from "../core/wording/files.ts";
import type { Entry } from "../core/workspace.ts";
import { diffOf } from "../trace/diffs.ts";
import { blobIfAny, findIntent } from "../trace/reading.ts";
import { decodeText } from "../workspace/encoding.ts";
import type { Folder } from "./folder.ts";

/** An editor is sent both versions of a file whole. A larger file gets a unified diff as text. */
const LARGEST_DIFFED_BYTES = 512 * 1024;
const FILE_TITLE = /^(create|change|delete) (.+) \([^()]*\)$/;

export function textContent(text: string): ToolCallContent {
  return { type: "content", content: { type: "text", text } };
}

/** Editors render text as Markdown, so the fence is longer than any within the text. */
export function codeContent(text: string, language = ""): ToolCallContent {
  const longest = (text.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 2);
  const fence = "`".repeat(longest + 1);
  return textContent(`${fence}${language}\n${text.trimEnd()}\n${fence}`);
}

/**
 * A question's preview, with each file's hunks applied to what is on the disk. Whatever cannot be turned into a diff
 * stays as text, so that an approver misses nothing.
 */
export function previewContent(preview: string, folder: Folder): ToolCallContent[] {
  const sections = preview.split(/\n(?![-+ @\\])/);
  if (!sections.some((section) => FILE_TITLE.test(section.split("\n", 1)[0] ?? ""))) return [codeContent(preview)];
  return sections.flatMap((section) => proposedDiff(section, folder) ?? codeContent(section, "diff"));
}

function proposedDiff(section: string, folder: Folder): ToolCallContent[] | undefined {
  const [title = "", ...hunks] = section.split("\n");
  const [, verb, name] = FILE_TITLE.exec(title) ?? [];
  if (name === undefined || !hunks[0]?.startsWith("@@")) return undefined;
  const path = folder.absolute(name);
  const oldText = verb === "create" ? null : shownText(folder.read(path, LARGEST_DIFFED_BYTES), folder);
  const newText = oldText === undefined ? undefined : patched(oldText ?? "", hunks);
  if (newText === undefined) return undefined;
  // A diff alone would look as if the file were only emptied.
  return [...(verb === "delete" ? [codeContent(title)] : []), { type: "diff", path, oldText, newText }];
}

function patched(text: string, hunks: string[]): string | undefined {
  try {
    const result = applyPatch(text, `${hunks.join("\n")}\n`);
    return result === false ? undefined : result;
  } catch {
    // The preview was cut short, so its hunks do not add up.
    return undefined;
  }
}

/** What a call did to files, from the versions that were stored for its undo. */
export async function changesContent(
  store: Store,
  key: SessionKey,
  { call, tool, seq }: { call: string; tool: string; seq?: number },
  folder: Folder,
): Promise<ToolCallContent[]> {
  const changes = (await findIntent(store, key, call, seq))?.plan?.changes ?? [];
  const blobOf = (hash: string) => blobIfAny(store, key.tenant, hash);
  const textOf = async (entry: Entry | null) => {
    if (entry?.kind !== "file") return entry ? undefined : null;
    return entry.size > LARGEST_DIFFED_BYTES ? undefined : shownText(await blobOf(entry.hash), folder);
  };

  const { diff, morePaths, generated } = await diffOf(
    blobOf,
    changes,
    alwaysShown([{ tool, changes }]),
    folder.masking,
  );
  const content: ToolCallContent[] = [];
  for (const { path, title, lines, withheld } of diff) {
    const change = withheld || lines.length === 0 ? undefined : changes.find((one) => one.path === path);
    const [oldText, newText] = change ? await Promise.all([textOf(change.before), textOf(change.after)]) : [];
    if (oldText === undefined || newText === undefined || oldText === newText)
      content.push(codeContent([title, ...lines].join("\n"), "diff"));
    else content.push({ type: "diff", path: folder.absolute(path), oldText, newText: newText ?? "" });
  }
  const rest = [morePaths && diffWords.morePaths(morePaths), generated];
  return [...content, ...rest.flatMap((line) => (line ? textContent(line) : []))];
}

/** Previews have masked secrets and plain line endings, so the text that they apply to must too. */
function shownText(bytes: Uint8Array | undefined, folder: Folder): string | undefined {
  const text = bytes && decodeText(bytes)?.text;
  return text === undefined ? undefined : folder.mask(text).replaceAll("\r\n", "\n");
}
