import { needOf, outputLimit } from "../budget/budget.ts";
import { charged } from "../budget/charge.ts";
import type { RunContext } from "../conversation/context.ts";
import { ResponseBounds } from "../conversation/response-bounds.ts";
import { assistantParts } from "../conversation/transcript.ts";
import { withoutRefused } from "../conversation/withheld.ts";
import { messageOf } from "../errors.ts";
import type { Conversation } from "../journal/conversation.ts";
import type { RunError, RunSetup } from "../journal/conversation-records.ts";
import type { AssistantPart, ModelRequest, TokenUsage, UserPart } from "../model.ts";
import { estimateInputTokens, estimateTokens, NO_USAGE, usageOf, weighTokens } from "../tokens.ts";
import { compactionWords } from "../wording/compaction.ts";
import { historyWords } from "../wording/receipts.ts";
import { ends, withoutBodies, withoutOutputs } from "./references.ts";

const ATTEMPTS = 2;
const LONGEST_SUMMARY_TOKENS = 4000;
const OUTPUT_CHARS_SHOWN = 600;

/** More facts of `summary.started` when a user asked for it. No run is going on then, to say how things were set up. */
export interface Requested {
  setup: RunSetup;
}

export type Summariser = typeof summarise;

/**
 * Has the model summarise the rounds up to `through`, in a request that declares no tools and whose reply is never
 * scanned. If it cannot and room is needed, those rounds are dropped all the same: the journal still has them.
 */
export async function summarise(
  run: RunContext,
  through: number,
  room: { input: number; spare: number; output?: number },
  requested?: Requested,
): Promise<RunError | undefined> {
  const { conversation } = run;
  const mostTokens = Math.min(LONGEST_SUMMARY_TOKENS, Math.floor(room.spare / 5));
  const system = compactionWords.summariser(Math.floor(mostTokens / 2));
  const text = fitted(recordOf(conversation, through), room.input - estimateTokens(system));
  const request: ModelRequest = {
    system,
    tools: [],
    messages: [{ role: "user", parts: [{ type: "text", text }] }],
  };
  const estimate = estimateInputTokens(request);
  const need = needOf(run, estimate, room.output);

  for (let attempt = 1; attempt <= ATTEMPTS && !run.signal.aborted; attempt++) {
    const refusal = await run.budget.reserve(run, need, ({ allowance, ledger }) => {
      run.journal.record({
        type: "summary.started",
        facts: { through, estimate, price: need.price, allowance, ...requested },
        ledger,
      });
    });
    if (refusal) return refusal;
    const allowance = conversation.run?.summarising?.allowance;
    const maxOutputTokens = outputLimit(room.output, need, allowance);
    const { reply, usage, outage, ranOut } = await ask(run, { ...request, maxOutputTokens }, allowance);
    const isUsable = reply !== "" && estimateTokens(reply) <= Math.min(mostTokens, estimateTokens(text));
    // Dropping history would be a poor answer to a provider that will be back, or a budget that can be raised.
    const givesUp = attempt === ATTEMPTS && !run.signal.aborted && !outage && !ranOut && !requested;
    const earlier = conversation.summary?.text.replace(compactionWords.noSummary, "") ?? "";
    const summary = isUsable ? reply : givesUp ? `${earlier}\n${compactionWords.noSummary}`.trim() : undefined;
    const { charge, ledger } = charged(run, usage, need.price);
    run.journal.record({
      type: "summary.attempted",
      actor: "model",
      facts: { through, ...charge },
      content: { summary, outage },
      ledger,
    });
    await run.journal.commit();
    if (outage) return outage;
    if (ranOut && attempt === ATTEMPTS)
      return { code: "budget", message: "The budget has no room for a summary of the earlier work." };
    if (isUsable) break;
    if (givesUp)
      run.emit({
        type: "notice",
        kind: "compaction",
        message: "The model gave no usable summary, so earlier work was dropped from its view.",
      });
  }
  return undefined;
}

function recordOf(conversation: Conversation, through: number): string {
  const { rounds, summary } = conversation;
  const allowed = (parts: UserPart[]) => withoutRefused(conversation, { role: "user", parts }).parts;
  const lines = summary ? [compactionWords.earlierSummary(summary.text)] : [];
  const add = (role: "user" | "assistant", parts: (UserPart | AssistantPart)[]) => {
    if (parts.length > 0) lines.push(compactionWords.speaker[role], ...parts.map(asText));
  };
  for (const round of rounds.slice(summary?.through ?? 0, through)) {
    add(
      "user",
      allowed(round.inputs).map((part) =>
        part.type === "text" ? { ...part, text: ends(part.text, 4000, compactionWords.shortened) } : part,
      ),
    );
    const reply = assistantParts(round, false);
    const { parts } = withoutRefused(conversation, { role: "assistant", parts: reply });
    const wasRefused = parts.some((part, index) => asText(part) !== asText(reply[index] ?? part));
    add("assistant", wasRefused ? parts : withoutBodies(round));
    add("user", withoutOutputs(allowed(rounds[round.number]?.receipts ?? []), round, OUTPUT_CHARS_SHOWN));
  }
  return lines.join("\n").toWellFormed();
}

function asText(part: UserPart | AssistantPart): string {
  if (part.type === "call") return historyWords.call(part.name, part.arguments);
  if (part.type === "result") return historyWords.result(part.name, part.text, part.isError);
  return part.type === "text" ? part.text : "";
}

function fitted(text: string, tokens: number): string {
  let kept = text;
  for (let chars = text.length; estimateTokens(kept) > tokens && chars > 0; ) {
    chars = Math.floor(chars * 0.8);
    kept = ends(text, chars, compactionWords.shortened);
  }
  return kept;
}

/** The reply is empty unless the model finished it. */
async function ask(
  run: RunContext,
  request: ModelRequest,
  allowance = Infinity,
): Promise<{ reply: string; usage: TokenUsage; outage?: RunError; ranOut: boolean }> {
  const deadline = new AbortController();
  const callOff = run.clock.after(run.limits.idleTimeoutMs, () => deadline.abort());
  let [text, finished, tokens] = ["", false, 0];
  const bounds = new ResponseBounds(run.limits);
  let outage: RunError | undefined;
  let reported: Partial<TokenUsage> = {};
  try {
    for await (const event of run.model.stream(request, AbortSignal.any([run.signal, deadline.signal]))) {
      bounds.admit(event);
      if (bounds.error) break;
      if ("text" in event) tokens += weighTokens(event.text);
      if (event.type === "text") text += event.text;
      else if (event.type === "usage") reported = { ...reported, ...event.usage };
      else if (event.type === "stop") finished = event.reason === "end";
      else if (event.type === "failure" && event.failure.kind === "unavailable")
        outage = { code: "unavailable", message: event.failure.message };
      if (tokens > allowance) break;
    }
  } catch (error) {
    outage = { code: "provider", message: messageOf(error) };
  } finally {
    callOff();
    deadline.abort();
  }
  const neverBegan = outage && reported.inputTokens === undefined && tokens === 0;
  const usage = neverBegan ? NO_USAGE : usageOf(reported, { input: estimateInputTokens(request), output: tokens });
  const answer = text.split("</think>").at(-1) ?? "";
  return {
    reply: finished ? answer.replaceAll("</summary>", "").trim() : "",
    usage,
    outage,
    ranOut: !finished && usage.outputTokens >= allowance,
  };
}
