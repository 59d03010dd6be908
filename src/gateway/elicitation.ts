import type { ElicitRequestFormParams } from "@modelcontextprotocol/server";
import { adds } from "../core/executor/quorum.ts";
import { isObject } from "../core/json.ts";
import type { Approval } from "../core/policy.ts";
import { grouped, head } from "../core/text.ts";
import type { Principal } from "../core/tool.ts";

const LONGEST_PREVIEW_CHARS = 8000;

/** Whether this person's yes would count. */
export function mayAnswer(question: Approval, { user, roles }: Principal): boolean {
  if (user === undefined) return question.approvers === 1 && !question.approverRoles && !question.barred;
  return adds(question, { by: user, roles });
}

export function formFor({ tool, reason, findings, preview }: Approval): ElicitRequestFormParams {
  const hidden = preview.length - LONGEST_PREVIEW_CHARS;
  const rest = hidden > 0 ? `\n[${grouped(hidden)} more characters. \`legato approvals\` shows them.]` : "";
  return {
    mode: "form",
    message: [`Allow ${tool}? ${reason}`, ...findings, "", head(preview, LONGEST_PREVIEW_CHARS) + rest].join("\n"),
    // Some clients accept a form that has no fields without showing it.
    requestedSchema: {
      type: "object",
      properties: { approve: { type: "boolean", title: `Allow ${tool}` } },
      required: ["approve"],
    },
  };
}

/** A form that was dismissed is no answer. */
export function answerIn(response: unknown): "approve" | "deny" | undefined {
  if (!isObject(response)) return undefined;
  if (response.action === "decline") return "deny";
  const approve = response.action === "accept" && isObject(response.content) ? response.content.approve : undefined;
  return typeof approve === "boolean" ? (approve ? "approve" : "deny") : undefined;
}
