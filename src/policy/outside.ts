import { isWithin, parentOf } from "../core/paths.ts";
import { policyWords } from "../core/wording/policy.ts";
import type { Objection, Situation } from "./objection.ts";
import type { PathSubject } from "./subjects.ts";

export const OUTSIDE_RULE = "builtin:outside";

/**
 * An absolute path, as seen from each folder above it. Patterns are written from a workspace's root, so outside it
 * those that restrict are tried from every folder.
 */
export function tailsOf(absolute: string): string[] {
  const names = absolute.split("/").filter(Boolean);
  return names.map((_name, at) => names.slice(at).join("/"));
}

/** The model may hear these reasons, so they do not say where a link leads. */
export function outsideGuard({ lists }: Situation, subject: PathSubject): Objection {
  return tailsOf(subject.path).some(lists.isHiddenOnPurpose)
    ? { decision: "deny", rule: "builtin:hidden", reason: policyWords.hiddenOutside, subjects: [subject] }
    : { decision: "ask", rule: OUTSIDE_RULE, reason: policyWords.readsOutside, subjects: [subject] };
}

/** The folder that a grant for this read may cover: never a top folder of the machine, or all of a home folder. */
export function folderToGrant(tool: string, path: string, home: string | undefined): string | undefined {
  const folder = tool === "list_dir" ? path : parentOf(path);
  const isTooWide = tailsOf(folder).length < 2 || /^([a-z]:)?\/(home|Users)(\/[^/]+)?$/i.test(folder);
  return isTooWide || (home !== undefined && isWithin(home, folder)) ? undefined : folder;
}
