import { outcomeText, shownOutcome } from "../../core/ending.ts";
import type { CutCause, RoundStop } from "../../core/journal/conversation-records.ts";
import type { Saving, Savings } from "../../core/journal/savings.ts";
import type { JsonObject } from "../../core/json.ts";
import type { TokenUsage } from "../../core/model.ts";
import { dollars } from "../../core/price.ts";
import type { Damage } from "../../core/store.ts";
import { describeTarget } from "../../core/target-findings.ts";
import { grouped, listOf, plural } from "../../core/text.ts";
import { DIFF_LIMITS } from "../../trace/diffs.ts";
import type { Diffs, FileDiff, Totals, TraceCall, TraceEvent, TraceRound, TraceVerdict } from "../../trace/model.ts";

// What the terminal and the page both say.

export const NO_TEXT = "(erased or lost)";
export const UNFINISHED = "It is still running, or it crashed and can be resumed.";
export const ERASED = "Its content was erased. Only the facts are left.";

export type Tone = "good" | "bad" | "warn" | "quiet";

const CUTS: Record<CutCause, string> = {
  failure: "a call failed",
  job: "a call started a job",
  surprise: "a result was not as expected",
  blind: "the model wrote on without a result that it needed",
  "stray-closer": "a closing tag showed that a body was cut short",
  "orphan-think": "its calls turned out to be reasoning",
  cancel: "the run was cancelled",
  refusal: "the provider withdrew the response",
  "new-input": "the user sent a new message",
  rollback: "the user rolled back",
  fork: "the session was forked here",
  review: "the user reviewed the dry run",
};

const STOPS: Partial<Record<RoundStop, string>> = {
  length: "reached the output limit",
  refusal: "refused by the provider",
  paused: "paused by the provider",
  ahead: "paused behind a slow call",
  "over-budget": "cut at the budget's limit",
  failed: "the request failed",
  interrupted: "the connection dropped",
  silent: "the provider fell silent",
  crashed: "lost in a crash",
};

const WITHHELD = {
  hidden: "Not shown: the file holds secrets, or policy hides it.",
  gone: "Not shown: its contents were erased or lost.",
  "too-large": `Not shown: past the limit of ${DIFF_LIMITS.bytes / 1e6} MB for one call.`,
};

export function joined(...parts: (string | false | undefined | null)[]): string {
  return parts.filter(Boolean).join(" · ");
}

export function toneOf(state: string): Tone {
  if (state === "ok" || state === "done") return "good";
  if (["skipped", "cancelled", "exited"].includes(state)) return "quiet";
  return ["failed", "invalid", "denied", "stuck"].includes(state) ? "bad" : "warn";
}

export function timeText(at: number): string {
  return `${new Date(at).toISOString().slice(0, 19).replace("T", " ")} UTC`;
}

export function durationText(ms: number | undefined): string {
  if (ms === undefined) return "";
  if (ms < 1000) return `${Math.max(0, Math.round(ms))} ms`;
  if (ms < 100_000) return `${(ms / 1000).toFixed(ms < 10_000 ? 2 : 1)} s`;
  return ms < 6_000_000 ? `${(ms / 60_000).toFixed(1)} min` : `${(ms / 3_600_000).toFixed(1)} h`;
}

export function costText(cost: number | null | undefined, estimated = false): string {
  if (cost === undefined) return "";
  if (cost === null) return "unpriced";
  return cost > 0 && cost < 1e-6 ? "<$0.000001" : `${estimated ? "~" : ""}${dollars(cost)}`;
}

export function totalCostText({ cost, unpricedRequests, usage }: Totals): string {
  if (cost === null) return unpricedRequests > 0 ? "unpriced" : "";
  const rest = unpricedRequests > 0 ? ` + ${plural(unpricedRequests, "unpriced request")}` : "";
  return costText(cost, usage.estimated) + rest;
}

export function usageText({ inputTokens, cachedTokens, outputTokens, estimated }: TokenUsage): string {
  const cached = cachedTokens > 0 ? ` (${grouped(cachedTokens)} cached)` : "";
  return `${estimated ? "~" : ""}${grouped(inputTokens)} tokens in${cached}, ${grouped(outputTokens)} out`;
}

export function savingTexts({ oneCallARound, batched }: Savings): string[] {
  const against = (baseline: string, { requests, inputTokens, cost }: Saving) => {
    if (requests === 0 && !cost) return `against ${baseline}: nothing`;
    const money = cost === undefined ? "unpriced" : cost < 0 ? `but ${dollars(-cost)} dearer` : dollars(cost);
    return `against ${baseline}: ${plural(requests, "request")}, ${grouped(inputTokens)} input tokens, ${money}`;
  };
  return [against("batched calls", batched), against("one call a round", oneCallARound)];
}

export function verdictText({ decision, rule: name, question, observed, delegated }: TraceVerdict): string {
  // Legato's own rules say what they are, as in mode:edit.
  const rule = name.includes(":") ? name : `rule ${name}`;
  if (observed) return `observed only: ${rule} would ${decision}`;
  if (delegated) return `${rule} asked, in the agent's own prompt`;
  const answers = question?.answers ?? [];
  const who = answers
    .filter((answer) => answer.decision === (decision === "deny" ? "deny" : "allow"))
    .map(({ by, scope, edited, note }) => {
      const reach = { once: "", session: " for the session", always: " for always" }[scope];
      return `${by}${reach}${edited ? " with new arguments" : ""}${note ? ` ("${note}")` : ""}`;
    })
    .join(" and ");
  const waited = question && durationText((answers.at(-1)?.at ?? question.at) - question.at);
  if (decision === "unattended") return `${rule} asked, and nobody could answer`;
  if (decision === "ask") {
    const count = `${answers.length} of ${question?.approvers}`;
    return `${rule} asked for approval (${count}${who && `: ${who}`})`;
  }
  if (who) return `${decision === "allow" ? "approved" : "denied"} by ${who} after ${waited}, asked by ${rule}`;
  return `${decision === "allow" ? "allowed" : "denied"} by ${rule}`;
}

export function verdictsText({ verdicts }: TraceCall): string {
  return verdicts.map(verdictText).join("; then ");
}

export function callTone(call: TraceCall): Tone {
  return toneOf(shownOutcome(call));
}

/** Such as "from an agent for ada, on behalf of c3". */
export function originText(call: Pick<TraceCall, "origin" | "user" | "parent" | "agent" | "via">): string {
  const { origin, user, parent, agent, via } = call;
  const maker = agent ?? (origin ? { model: "the model", agent: "an agent", hook: "a hook" }[origin] : NO_TEXT);
  const from = via ? `${maker} over MCP` : maker;
  return `from ${from}${user ? ` for ${user}` : ""}${parent ? `, on behalf of ${parent}` : ""}`;
}

export function callNotes(call: TraceCall): string {
  const isToldByVerdict = call.outcome === "denied" && call.verdicts.at(-1)?.decision === "deny";
  return joined(
    call.job && call.outcome === "unsettled"
      ? "its job is running"
      : shownOutcome(call) !== "ok" && !isToldByVerdict && outcomeText(call),
    verdictsText(call),
    call.hosted &&
      call.startedAt !== undefined &&
      call.outcome !== "skipped" &&
      `${call.outcome === "ok" || call.outcome === "failed" ? "run by" : "left to"} the agent, not confined by Legato`,
    call.child && `sub-agent in session ${call.child}`,
    call.overlapped && "ran mid-stream",
    call.of && `takes up ${call.of}`,
    call.staged && "staged",
    call.resolved && `found ${call.resolved}`,
    call.undone && "undone",
  );
}

/** Why a round did not simply end. */
export function roundEnding({ cut, stop, error }: TraceRound): string | undefined {
  const why = cut && `cut: ${cut.cause === "failure" && cut.call ? `${cut.call} failed` : CUTS[cut.cause]}`;
  return joined(why, stop ? STOPS[stop] : "no end recorded", error?.message) || undefined;
}

export function diffRemarks(call: TraceCall, { morePaths, generated }: Diffs): string[] {
  const wasRefused = call.changes.length > 0 && ["denied", "failed", "skipped", "waiting"].includes(call.outcome);
  return [
    ...(morePaths ? [`${plural(morePaths, "more path")} changed.`] : []),
    ...(generated ? [generated] : []),
    ...(wasRefused && !call.observed ? ["These changes were not applied."] : []),
  ];
}

export function withheldText({ withheld }: FileDiff): string | undefined {
  return withheld && WITHHELD[withheld];
}

export function eventText(event: TraceEvent): string {
  const some = (label: string, names: string[]) => (names.length > 0 ? `${label} ${listOf(names)}` : "");
  switch (event.kind) {
    case "crash":
      return "Crash: the process ended with the run still open";
    case "resume":
      return `Resumed by ${event.actor} at ${timeText(event.at)}`;
    case "park":
      return "Parked to wait for approval";
    case "stop":
      return `Stopped as ${event.status}${event.error ? `: ${event.error.message}` : ""}`;
    case "summary":
      return joined("Summary requested", usageText(event.usage), costText(event.cost, event.usage.estimated));
    case "compaction":
      return `Compacted through round ${event.through}: about ${grouped(event.before)} tokens to ${grouped(event.after)}`;
    case "undo":
      return joined(
        `Rollback ${event.reverts ? "taken back " : ""}by ${event.actor} at ${timeText(event.at)}`,
        event.applied !== true && (event.applied === false ? "failed" : "not finished"),
        some(event.reverts ? "restored" : "undid", event.calls),
        some(event.reverts ? "could not restore" : "could not undo", event.left),
      );
    case "undo-refused":
      return joined(`Undoing ${listOf(event.calls)} was refused by ${listOf(event.rules)}`, event.reason ?? "");
    case "review":
      return joined(
        `Dry run reviewed by ${event.actor}`,
        !event.applied && "not finished",
        some("accepted", event.accepted),
        some("rejected", event.rejected),
      );
    case "resolution":
      return `${event.actor} found that ${event.call} ${event.applied ? "took" : "did not take"} effect`;
    case "provider-call":
      return `The provider ran its own ${event.tool}, outside the gate`;
    case "steer":
      return `${event.actor} said: ${event.text ?? NO_TEXT}`;
    case "check":
      return event.text ?? NO_TEXT;
    case "notice":
      return `The model was told: ${event.text ?? NO_TEXT}`;
    default:
      return event satisfies never;
  }
}

export function argumentTexts(args: JsonObject): [name: string, text: string][] {
  return Object.entries(args).map(([name, value]) => [
    name,
    typeof value === "string" ? value : JSON.stringify(value, null, 2),
  ]);
}

export function damageText(problems: Damage[]): string {
  const first = problems.slice(0, 5).map(({ message }) => message);
  const more = problems.length > first.length ? `; and ${grouped(problems.length - first.length)} more` : "";
  return `The session is damaged, and this is what is left: ${first.join("; ")}${more}.`;
}

/** A line for each value. Of an erased call only the origins are left. */
export function targetsText({ origins = {}, targets }: Pick<TraceCall, "origins" | "targets">): string {
  const erased = () => Object.entries(origins).map(([name, origin]) => `${name} ${NO_TEXT} had the origin ${origin}.`);
  return (targets?.map(describeTarget) ?? erased()).join("\n");
}
