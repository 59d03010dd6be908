import { LegatoError } from "../../core/errors.ts";
import type { Approval } from "../../core/policy.ts";
import { SELF } from "../../core/roles.ts";
import { wireSessions } from "../../runtime/sessions.ts";
import { shellWord } from "../../system/shell-word.ts";
import { type Host, screensOf } from "../host.ts";
import { localUser, type StoreFlags, withStore } from "../place.ts";
import { parseEdits, showQuestion } from "../question.ts";
import { originText } from "../trace/words.ts";

export function approvals(
  host: Host,
  flags: StoreFlags & { full?: boolean; grants?: boolean; revoke?: string },
): Promise<number> {
  const { out, err } = screensOf(host);
  return withStore(host, flags, async (store) => {
    const ledger = wireSessions({ store }).approvals;
    if (flags.revoke !== undefined) await ledger.revoke(flags.revoke, { principal: localUser() });
    if (flags.grants || flags.revoke !== undefined) {
      const grants = await ledger.grants();
      const rows = grants.map(({ id, tool, by, workspace, session, scope }) => [
        id,
        tool,
        by,
        workspace ?? "-",
        session ?? "all",
        scope,
      ]);
      if (flags.json) out.json(grants);
      else if (rows.length > 0) out.table([["GRANT", "TOOL", "BY", "WORKSPACE", "SESSION", "COVERS"], ...rows]);
      else out.line("Nothing is allowed for a session or for always.");
      return 0;
    }

    const waiting = await ledger.list({
      onUnreadable: (session, { message }) =>
        err.line(`Session ${session} waits, but cannot be read. ${message}`, "yellow"),
    });
    if (flags.json) out.json(waiting);
    else if (waiting.length === 0) out.line("Nothing is waiting for approval.");
    for (const approval of flags.json ? [] : waiting) {
      showQuestion(out, approval, flags.full ? undefined : "--full shows them");
      if (approval.origin !== "model") out.line(`The call is ${originText(approval)}.`, "dim");
      if (approval.scope && approval.status === "waiting")
        out.line(`--scope session or always would cover ${approval.scope}.`, "dim");
      for (const { prefix, scope } of (approval.status === "waiting" && approval.prefixes) || [])
        out.line(`With --prefix ${shellWord(prefix)}, it would cover ${scope}.`, "dim");
      out.line(`${nextStep(approval)}\n`, "yellow");
    }
    return 0;
  });
}

type AnswerFlags = StoreFlags & {
  as?: string;
  role?: string[];
  question?: string;
  note?: string;
  scope?: "once" | "session" | "always";
  prefix?: string;
  args?: string;
};

export async function answer(
  host: Host,
  verb: "approve" | "deny" | "withdraw",
  session: string,
  call: string,
  flags: AnswerFlags,
) {
  if (flags.as?.trim() === "") throw new LegatoError("usage", "--as names nobody. Give a name, or leave it out.");
  const args = flags.args === undefined ? undefined : parseEdits(flags.args);
  const given = {
    by: flags.as,
    roles: flags.role,
    question: flags.question,
    note: flags.note,
    scope: flags.scope,
    prefix: flags.prefix,
    args,
    principal: localUser(),
  };
  const approval = await withStore(host, flags, (store) =>
    wireSessions({ store }).approvals[verb](session, call, given),
  );
  const { out } = screensOf(host);
  if (flags.json) out.json(approval);
  else {
    const { scope } = approval.prefixes?.find(({ prefix }) => prefix === flags.prefix) ?? approval;
    if (flags.scope && flags.scope !== "once")
      out.line(`Allowed ${flags.scope === "always" ? "always" : "for this session"}: ${scope}.`);
    out.line(nextStep(approval));
  }
  return 0;
}

function nextStep(approval: Approval): string {
  const { id, session, call, status, approvers, approvedBy, approverRoles = [], origin, agent } = approval;
  if (status !== "waiting" && origin !== "model")
    return `${call} is ${status}. ${status === "approved" ? "It runs" : "It is refused"} when ${agent ?? `the ${origin}`} makes the call again${agent ? ", or at once if it is still waiting" : ""}.`;
  if (status !== "waiting") return `${call} is ${status}. Carry on with \`legato resume ${session}\`.`;
  const count = approvers > 1 ? ` (${approvedBy.length} of ${approvers} approvals)` : "";
  const lacking = approverRoles.find((one) => one.approvedBy.length < one.approvers);
  const role = lacking && lacking.role !== SELF ? ` --role ${shellWord(lacking.role)}` : "";
  return `${call} is waiting${count}: \`legato approve ${session} ${call} --question ${id}${role}\` or \`legato deny ${session} ${call}\`.`;
}
