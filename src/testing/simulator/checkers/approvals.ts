import { callWords } from "../../../core/wording/calls.ts";
import { type History, recordOf } from "../history.ts";

/** A call that asked starts only after a yes and before any no, and is never dropped because the user said more. */
export function* approvalsHold({ events }: History): Generator<string> {
  const asked = new Set<string>();
  const [allowed, refused] = [new Set<string>(), new Set<string>()];
  for (const event of events) {
    if (event.type === "answer" && event.allowed) allowed.add(event.call);
    if (event.type === "began" && event.operation.kind === "answer" && event.operation.verb === "approve")
      allowed.add(event.operation.call);
    if (event.type === "ended" && event.ending.kind === "answered" && event.operation.kind === "answer")
      if (event.operation.verb !== "approve") refused.add(event.operation.call);

    const question = recordOf(event, "approval.requested")?.facts.call;
    if (question) asked.add(question);
    const started = recordOf(event, "call.started")?.facts.call;
    if (started && asked.has(started) && (!allowed.has(started) || refused.has(started)))
      yield `${started} asked for approval, and started without it`;
    const settled = recordOf(event, "call.settled");
    if (settled && asked.has(settled.facts.call) && settled.content.observation === callWords.skipped("new-input"))
      yield `${settled.facts.call} asked for approval, and was dropped for a new message`;
  }
}
