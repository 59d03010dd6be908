import { type Answerer, isReached, quorumOf } from "../../core/executor/quorum.ts";
import { questionId } from "../../core/journal/questions.ts";
import type { JournalRecord } from "../../core/journal/records.ts";
import { TOMBSTONE } from "../../core/store.ts";
import type { Question } from "../api.ts";
import { type Call, route } from "../http/route.ts";
import { Refusal } from "../refusal.ts";
import { sessionToDecide } from "./access.ts";

export const questionRoute = route({
  name: "getQuestion",
  method: "GET",
  path: "/sessions/{session}/calls/{call}/questions/{question}",
  summary: "Who answered a question, and what became of its call",
  returns: "Question",
  isUrgent: true,
  handle: questionOf,
});

/** From facts alone, so that an approver learns nothing else of a session that they may not read. */
async function questionOf(request: Call): Promise<Question> {
  const { store, control, params } = request;
  const info = await sessionToDecide(request, params.question);
  // The inbox first, since an answer leaves it only once the journal has it.
  const inbox = await control.runQueue.inbox(info);
  const types = ["approval.requested", "approval.answered", "call.settled"];
  const where = { tenant: info.tenant, sessions: [info.session] };
  if ((await store.scan({ ...where, types: [TOMBSTONE] })).length > 0)
    throw new Refusal("erased", "The session has been erased.");
  const records = (await store.scan({ ...where, types, mentions: params.call })) as unknown as JournalRecord[];

  let asked: JournalRecord<"approval.requested">["facts"] | undefined;
  const question: Omit<Question, "status"> = { answers: [], isReplaced: false };
  const yeses: Answerer[] = [];
  for (const record of records) {
    if (!("call" in record.facts) || record.facts.call !== params.call) continue;
    if (record.type === "call.settled") question.outcome = record.facts.outcome;
    else if (record.type === "approval.requested" && asked) question.isReplaced = true;
    else if (record.type === "approval.requested" && questionId(record.facts) === params.question) asked = record.facts;
    else if (record.type === "approval.answered" && asked && !question.isReplaced) {
      const { decision, withdrawn, roles } = record.facts;
      yeses.push({ by: record.actor ?? "", roles });
      question.answers.push({ by: record.actor ?? "", decision, withdrawn });
    }
  }
  if (!asked) throw new Refusal("not-found", "There is no such question.");

  const isOpen = question.outcome === undefined && !question.isReplaced;
  for (const message of isOpen ? inbox : [])
    if (message.kind === "answer" && message.call === params.call && message.question === params.question) {
      question.answers.push({ by: message.by, decision: message.decision, withdrawn: message.withdrawn, queued: true });
      yeses.push(message);
    }

  const refusal = question.answers.find(({ decision }) => decision === "deny");
  if (refusal) return { ...question, status: refusal.withdrawn ? "withdrawn" : "denied" };
  if (isReached(quorumOf(asked, yeses))) return { ...question, status: "approved" };
  const mayHaveExpired = isOpen || question.outcome === "denied";
  if (mayHaveExpired && Date.now() >= (asked.expiresAt ?? Infinity)) return { ...question, status: "expired" };
  return { ...question, status: isOpen ? "waiting" : "closed" };
}
