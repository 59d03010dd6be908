import type { RunEvent, RunResult } from "../core/journal/events.ts";
import { listOf, plural } from "../core/text.ts";
import { policyWords } from "../core/wording/policy.ts";
import type { Screen } from "./host.ts";
import type { Settings } from "./settings.ts";

// What a front end says after a run: what is left to decide, and how to carry on.

/** Whether to keep this event for `showLeftovers` and `remedyFor`. */
export function isLandmark({ type }: RunEvent): boolean {
  return type === "call.settled" || type === "round.started";
}

/** What a run has left for a person to decide: staged changes, waiting calls, and calls of unknown outcome. */
export function showLeftovers(
  { out, err }: Record<"out" | "err", Screen>,
  result: Pick<RunResult, "session" | "staged" | "waiting" | "jobs" | "error">,
  landmarks: RunEvent[],
): void {
  if (result.staged) {
    const { files, diff, previewId } = result.staged;
    if (diff !== "") out.diff(diff);
    const next = `\`legato accept ${result.session} --preview ${previewId} [path…]\` applies all or some, and \`legato reject ${result.session}\` none.`;
    err.line(
      files.length > 0
        ? `Dry run: ${plural(files.length, "change")} staged. ${next}`
        : "Dry run: nothing would change.",
      "bold",
    );
  }
  // The error of a run that stopped to wait says this already.
  if (result.waiting && result.error?.code !== "parked") {
    const next = `See \`legato approvals\`, then \`legato resume ${result.session}\`.`;
    err.line(`legato: still waiting to run: ${listOf(result.waiting)}. ${next}`, "yellow");
  }
  if (result.jobs) {
    const next = `\`legato resume ${result.session}\` waits, and \`legato cancel ${result.session} ${result.jobs[0]}\` cancels.`;
    err.line(`legato: still running as a job: ${listOf(result.jobs)}. ${next}`, "yellow");
  }
  for (const event of landmarks) {
    if (event.type !== "call.settled" || event.outcome !== "unknown") continue;
    const command = `legato resolve ${result.session} ${event.call}`;
    err.line(
      `legato: the outcome of ${event.call} ${event.tool} is unknown. Check, then run \`${command} --applied\` or \`--not-applied\`.`,
    );
  }
}

export function remedyFor({ session, status, error }: RunResult, settings: Settings, landmarks: RunEvent[]): string {
  const resume = (flags = "") => `\`legato resume ${session}${flags}\``;
  if (error?.code === "parked") return `See it with \`legato approvals\`, answer it, then ${resume()}.`;
  if (status === "needs-approval") {
    const again = settings.pasted ? "Apply it again" : `Carry on with ${resume()}`;
    const modeWouldHelp = [policyWords.write, policyWords.command].some((reason) => error?.message.includes(reason));
    const next = settings.mode === "edit" ? "--mode auto" : "--mode edit (files) or --mode auto (commands too)";
    const looser = modeWouldHelp ? `, or with ${next}` : ", or allow it with a policy rule";
    return `${again} on a terminal, or with --approvals park${looser}.`;
  }
  if (error?.code === "refusal") {
    const lastRound = landmarks.slice(landmarks.findLastIndex(({ type }) => type === "round.started"));
    const numbers = lastRound.flatMap((event) =>
      event.type === "call.settled" && event.outcome === "ok" ? Number(event.call.slice(1)) : [],
    );
    if (numbers.length === 0) return "";
    const kept = numbers.reduce((a, b) => Math.min(a, b)) - 1;
    return `To undo that: \`legato rollback ${session}${kept > 0 ? ` --to c${kept}` : ""}\`.`;
  }
  if (settings.pasted) return "";
  if (error?.code === "maxRounds") return `Carry on with ${resume(" --max-rounds <more>")}.`;
  if (error?.code === "maxTokens") return `Carry on with ${resume(" --max-tokens <more>")}.`;
  if (error?.code === "maxCost") return `Carry on with ${resume(" --max-cost <more>")}.`;
  if (error?.code === "budget") return `Once there is room, carry on with ${resume()}.`;
  const mayPass = ["cancelled", "interrupted", "idleTimeoutMs", "store-unavailable"].includes(error?.code ?? "");
  return mayPass ? `Carry on with ${resume()}.` : "";
}
