import type { PermissionOption, ToolCallUpdate } from "@agentclientprotocol/sdk";
import { targetOf } from "../core/arguments.ts";
import type { ApprovalDecision, ApprovalRequest } from "../core/policy.ts";
import { holdersOf } from "../core/roles.ts";
import { describeCall, toolCallId } from "./calls.ts";
import { codeContent, previewContent, textContent } from "./content.ts";
import type { Folder } from "./folder.ts";

export interface Choice extends PermissionOption {
  answer: ApprovalDecision;
}

/** All that a person should see before answering. */
export function questionOf(request: ApprovalRequest, folder: Folder): ToolCallUpdate {
  const { session, call, tool, args, effects, preview, reason, rule, findings, approvers, approvedBy } = request;
  const why = [`${reason} (${rule})`];
  if (approvers > 1) why.push(`It needs ${approvers} different approvers, and has ${approvedBy.join(", ") || "none"}.`);
  if (request.approverRoles) why.push(`It needs a yes from ${holdersOf(request.approverRoles)}.`);
  if (request.expiresAt !== undefined) why.push(`The request expires at ${new Date(request.expiresAt).toISOString()}.`);

  const described = describeCall(tool, args, folder);
  // The question may be about the files that a command changed, and then the preview is a diff and not the command.
  const isCommand = effects.some((effect) => effect.kind === "command" && preview.includes(effect.command));
  const shown = isCommand ? [codeContent(preview)] : previewContent(preview, folder);
  const saysMore = preview.trim() !== "" && preview.trim() !== targetOf(args);
  return {
    ...described,
    toolCallId: toolCallId(session, call),
    status: "pending",
    content: [
      ...(saysMore ? shown : []),
      ...(findings.length > 0 ? [codeContent(findings.join("\n"))] : []),
      textContent(why.join("\n\n")),
    ],
  };
}

export function choicesFor({ scope, prefixes = [] }: ApprovalRequest): Choice[] {
  const allow = (reach: "once" | "session" | "always", name: string): Choice => ({
    optionId: reach,
    name,
    kind: reach === "once" ? "allow_once" : "allow_always",
    answer: { decision: "allow", scope: reach },
  });
  // The narrower grant comes first, since a client that chooses by kind takes the first that matches.
  const grants = scope
    ? [allow("session", `For this session, allow ${scope}`), allow("always", `Always allow ${scope}`)]
    : [];
  const wider = prefixes.map(
    ({ prefix, scope: covered }, at): Choice => ({
      ...allow("session", `For this session, allow ${covered}`),
      optionId: `prefix-${at + 1}`,
      answer: { decision: "allow", scope: "session", prefix },
    }),
  );
  return [
    allow("once", "Allow once"),
    ...grants,
    ...wider,
    { optionId: "reject", name: "Reject", kind: "reject_once", answer: { decision: "deny" } },
  ];
}
