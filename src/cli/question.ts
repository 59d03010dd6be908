import { targetOf } from "../core/arguments.ts";
import { LegatoError, messageOf } from "../core/errors.ts";
import { isObject, type JsonObject } from "../core/json.ts";
import type { Approval } from "../core/policy.ts";
import type { Screen } from "./host.ts";

/** All that a person should see before answering. */
export function showQuestion(screen: Screen, question: Omit<Approval, "status">): void {
  const { call, tool, args, preview, findings, reason, rule, approvers, approvedBy, expiresAt } = question;
  const target = targetOf(args);
  screen.line(`${call} ${tool} ${target}`.trimEnd(), "bold");
  if (preview.trim() !== "" && preview.trim() !== target) screen.diff(preview);
  for (const finding of findings) screen.line(`  • ${finding}`);
  screen.line(`${reason} (${rule})`, "dim");
  if (approvers > 1)
    screen.line(`It needs ${approvers} different approvers, and has ${approvedBy.join(", ") || "none"}.`, "dim");
  if (expiresAt !== undefined) screen.line(`The request expires at ${new Date(expiresAt).toISOString()}.`, "dim");
}

export function parseEdits(text: string): JsonObject {
  let problem = "it is not an object";
  try {
    const edits: unknown = JSON.parse(text);
    if (isObject(edits) && Object.keys(edits).length > 0) return edits as JsonObject;
  } catch (error) {
    problem = messageOf(error);
  }
  throw new LegatoError("usage", `Give the arguments to change as JSON, such as {"path":"b.md"}: ${problem}.`);
}
