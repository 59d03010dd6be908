import { shareOf } from "../budget/charge.ts";
import { WITHDRAW } from "../control-tools.ts";
import type { HeldSession } from "../conversation/context.ts";
import { wasAsExpected } from "../conversation/receipts.ts";
import type { ResolvedCall } from "../conversation/resubmit.ts";
import { draftOf } from "../conversation/resubmit.ts";
import { digest } from "../digest.ts";
import { recordAnswer } from "../executor/approval.ts";
import { requestHash, requestIfAny } from "../executor/request.ts";
import { settle } from "../executor/settle.ts";
import type { ModelCall } from "../journal/rounds.ts";
import { tail } from "../text.ts";
import type { Outcome } from "../tool.ts";
import { callWords } from "../wording/calls.ts";
import { blocks } from "./blocking.ts";
import type { ModelCallResult } from "./stops.ts";

const QUOTED_TAIL_CHARS = 200;
/** A refused call is simpler to write again than to mend and continue, unless this much of it had come. */
const DRAFT_WORTH_SAVING_CHARS = 2000;

/** Settles one of the model's calls, adding what the model is to read about it and what the loop needs to know. */
export function settleModelCall(session: HeldSession, call: ModelCall, result: ModelCallResult): void {
  const { conversation } = session;
  const request: ResolvedCall | undefined = requestIfAny(session, call);
  settle(session, call, result, ({ facts, content }) => {
    const { outcome, risk } = facts;
    const output = content.observation;
    const draft = request && call.arrival === "partial" && outcome !== "invalid" ? draftOf(request) : "";
    const remarks = [
      request?.remark,
      outcome === "unknown" && callWords.outcomeUnknown,
      draft !== "" && adviceOnDraft(call.id, outcome, draft),
    ];
    content.observation = [output, ...remarks].filter(Boolean).join("\n");
    if (content.observation !== output) facts.outputChars ??= output.length;

    const hash = result.request ?? (request && requestHash(request)) ?? call.tool;
    // Call numbers differ from one round to the next even when nothing else does.
    const gist = facts.artifact ?? output.replace(/\bc\d+\b/g, "");
    const written = (facts.changes ?? call.intent?.plan?.changes)?.map(({ after }) => after);
    // After a crash, only the stored result of a command says how its prediction went.
    const ended = { ...result, ...(outcome === "ok" && call.overlay?.result) };
    Object.assign(facts, {
      of: request?.of,
      blocks:
        blocks(conversation, call, request?.tool, { result: ended, risk, wasChanged: request?.changed }) || undefined,
      instructs: request?.tool.instructs,
      informative: ended.informative || undefined,
      fingerprint: digest(JSON.stringify([hash, outcome, gist, written, result.images])).slice(0, 16),
      kept: draft.length || undefined,
      early: result.early,
    });
    Object.assign(facts, shareOf(conversation, call, wasAsExpected(facts) ? "" : content.observation));
  });
  if (result.outcome === "ok" && request?.tool.name === WITHDRAW) withdraw(session, String(request.args.call));
}

function withdraw(session: HeldSession, id: string): void {
  const call = session.conversation.pending.get(id);
  if (call?.approval) recordAnswer(session, call, call.approval, { decision: "deny", withdrawn: true, by: MODEL });
}

/** The journal's name for the model, as the one who withdrew a call. */
export const MODEL = "model";

function adviceOnDraft(call: string, outcome: Outcome, draft: string): string {
  const ending = tail(draft, QUOTED_TAIL_CHARS);
  if (outcome === "incomplete") return callWords.draftKept(call, draft.length, ending);
  return draft.length < DRAFT_WORTH_SAVING_CHARS
    ? callWords.refusedMidBody
    : callWords.refusedDraftKept(call, draft.length, ending);
}
