import { isAbsolute } from "node:path";
import type { HostCall } from "../event.ts";

/** With its delimiter quoted, the shell would expand nothing in the patch. */
const AS_COMMAND = /^(?:cd +([\w./-]+) *&& *)?apply_patch +<< *(['"])(\w+)\2 *\n([\s\S]*)\n\3$/;
/** Codex trims a line before it looks for a header. */
const HEADER = /^[^\S\n]*\*\*\* (Add File|Update File|Delete File|Move to):(.*)$/gm;

/** The patch in a command that does nothing but apply it. */
export function patchIn(command: string): { text: string; folder: string } | undefined {
  const [, folder = ".", , delimiter, text] = AS_COMMAND.exec(command.trim()) ?? [];
  return text === undefined || text.split("\n").includes(delimiter ?? "") ? undefined : { text, folder };
}

/** One call for each file, so that a rule about one tool or path fits. */
export function callsInPatch(whole: string, folder: string): HostCall[] {
  const patch = whole.replace(/\n[^\S\n]*\*\*\* End Patch\s*$/, "");
  const headers = [...patch.matchAll(HEADER)];
  const pathIn = (written = "") => (isAbsolute(written.trim()) ? written.trim() : `${folder}/${written.trim()}`);
  const calls = headers.flatMap(({ 0: line, 1: kind, 2: written, index }, at): HostCall | [] => {
    const [path, before] = [pathIn(written), headers[at - 1]];
    const body = patch.slice(index + line.length + 1, headers[at + 1]?.index).replace(/\n$/, "");
    if (kind === "Add File")
      return { tool: "write_file", args: { path, content: body && `${body.replace(/^\+/gm, "")}\n` } };
    if (kind === "Delete File") return { tool: "delete_file", args: { path } };
    if (kind === "Move to")
      return { tool: "move_file", args: { source: pathIn(before?.[2]), destination: path, patch: body } };
    return headers[at + 1]?.[1] === "Move to" ? [] : { tool: "edit_file", args: { path, patch: body } };
  });
  if (calls.length === 0) throw new Error("the patch names no file.");
  return calls;
}
