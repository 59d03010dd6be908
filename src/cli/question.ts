import { targetOf } from "../core/arguments.ts";
import { LegatoError, messageOf } from "../core/errors.ts";
import { UNNAMED } from "../core/executor/approval.ts";
import { isObject, type JsonObject } from "../core/json.ts";
import type { Approval, ApprovalAnswer, ApprovalRequest } from "../core/policy.ts";
import { holdersOf } from "../core/roles.ts";
import { parentOf } from "../core/task-ids.ts";
import { plural } from "../core/text.ts";
import type { Screen } from "./host.ts";

const SHOWN_LINES = 60;

/** All that a person should see before answering. With `howToSeeAll`, a long preview is shortened and says so. */
export function showQuestion(
  screen: Screen,
  question: Omit<Approval, "status" | "origin">,
  howToSeeAll?: string,
): void {
  const { call, tool, args, preview, findings, reason, rule, approvers, approvedBy, expiresAt } = question;
  const target = targetOf(args);
  const parent = parentOf(question.session);
  if (parent) screen.line(`From the sub-agent of task ${parent.call}:`, "dim");
  screen.line(`${call} ${tool} ${target}`.trimEnd(), "bold");
  if (preview.trim() !== "" && preview.trim() !== target)
    screen.diff(howToSeeAll ? shortened(preview, howToSeeAll) : preview);
  for (const finding of findings) screen.line(`  • ${finding}`);
  screen.line(`${reason} (${rule})`, "dim");
  if (approvers > 1)
    screen.line(`It needs ${approvers} different approvers, and has ${approvedBy.join(", ") || "none"}.`, "dim");
  if (question.approverRoles) screen.line(`It needs a yes from ${holdersOf(question.approverRoles)}.`, "dim");
  if (expiresAt !== undefined) screen.line(`The request expires at ${new Date(expiresAt).toISOString()}.`, "dim");
}

/** If so the question is parked, and the next approver will use `legato approve`. */
export function hasHadTheirSay({ approvedBy, principal }: ApprovalRequest): boolean {
  return approvedBy.includes(principal.user ?? UNNAMED);
}

/** Whoever sits at the terminal is the run's user. */
export function signed(answer: ApprovalAnswer, { principal }: ApprovalRequest): ApprovalAnswer {
  const decided = answer === true ? { decision: "allow" as const } : answer;
  return decided && decided.decision === "allow" ? { ...decided, by: principal.user } : decided;
}

export function isShortened(preview: string): boolean {
  return preview.split("\n").length > SHOWN_LINES;
}

function shortened(preview: string, howToSeeAll: string): string {
  const lines = preview.split("\n");
  const more = lines.length - SHOWN_LINES;
  return more > 0
    ? [...lines.slice(0, SHOWN_LINES), `… ${plural(more, "more line")}: ${howToSeeAll}`].join("\n")
    : preview;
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
