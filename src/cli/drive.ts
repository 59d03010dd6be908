import type { RunStatus } from "../core/journal/conversation-records.ts";
import type { RunEvent, RunResult } from "../core/journal/events.ts";
import type { Run } from "../core/loop/run-handle.ts";
import type { Model } from "../core/model.ts";
import type { Store } from "../core/store.ts";
import { listOf, plural } from "../core/text.ts";
import { policyWords } from "../core/wording/policy.ts";
import type { WiredRuntime } from "../runtime.ts";
import { type RuntimeOptions, type SessionOptions, wireRuntime } from "../runtime.ts";
import type { LoadedSettings } from "../settings/index.ts";
import type { ToolSource } from "../tools/define-tool.ts";
import { TerminalApprover } from "./approver.ts";
import { type Host, interruptible, type Screen, screensOf } from "./host.ts";
import { localUser } from "./place.ts";
import { Progress } from "./progress.ts";
import { fallbacksOf, type Settings } from "./settings.ts";
import { toolSourcesOf } from "./tool-sources.ts";

export const EXIT_CODES: Record<RunStatus, number> = {
  done: 0,
  failed: 1,
  stuck: 1,
  "needs-approval": 3,
  "over-budget": 4,
  cancelled: 130,
};

export interface Job {
  store: Store;
  workspace?: string;
  /** Absent for a pasted reply. */
  model?: Model;
  settings: Settings;
  loaded: LoadedSettings;
  /** An editor's MCP servers, and their secrets. */
  sources?: ToolSource[];
  secrets?: Record<string, string>;
  json?: boolean;
  stdinIsTaken?: boolean;
  start(runtime: WiredRuntime, options: SessionOptions): Run;
}

/** Runs a job to its end, showing it as it goes, and says what to do next if it did not finish. */
export async function drive(host: Host, job: Job): Promise<RunResult> {
  const { settings, stdinIsTaken = false } = job;
  const { out, err } = screensOf(host);
  const progress = new Progress(out, err);
  const approver = new TerminalApprover(host, err, stdinIsTaken, (question) => progress.whileAsking(question));
  const onTerminal = host.stderr.isTTY && (host.stdin.isTTY || stdinIsTaken);
  const asks = settings.approvals === undefined ? onTerminal : settings.approvals === "ask";

  const runtime = runtimeOf(host, job, asks ? { onApproval: approver.ask, onElicitation: approver.elicit } : {});

  const landmarks: RunEvent[] = [];
  const result = await interruptible(host, async (abortSignal) => {
    const run = job.start(runtime, { abortSignal, principal: localUser() });
    for await (const event of run) {
      if (isLandmark(event)) landmarks.push(event);
      if (job.json && event.type === "notice" && event.kind === "tools") err.line(`legato: ${event.message}`);
      if (job.json) out.json(event);
      else progress.show(event);
    }
    return run.result;
  }).finally(() => {
    approver.close();
    return runtime.close();
  });

  showLeftovers({ out, err }, job.json ? { session: result.session } : result, landmarks);
  if (result.error) err.line(`legato: ${result.error.message} ${remedyFor(result, settings, landmarks)}`.trimEnd());
  return result;
}

/** How a front end asks its user. */
export type Asking = Pick<RuntimeOptions, "onApproval" | "onElicitation">;

export function runtimeOf(host: Host, job: Omit<Job, "start">, asking: Asking = {}): WiredRuntime {
  const { store, workspace, model, settings, loaded } = job;
  const { mode, sandbox, flow, reasoningCalls, maxRounds, maxOutputTokens, idleTimeoutMs, contextWindow } = settings;
  const { maxTokens, maxCost } = settings;
  // A chat that was taught by `legato prompt` knows only the built-in tools.
  const more = settings.pasted
    ? undefined
    : toolSourcesOf(host, { workspace, loaded, mcpConfigs: settings.mcpConfig ?? [], packs: settings.tools ?? [] });
  for (const warning of more?.warnings ?? []) screensOf(host).err.line(`legato: ${warning}`);

  const isCoding = !settings.pasted && workspace !== undefined;
  return wireRuntime(
    {
      model,
      store,
      workspace,
      flow,
      reasoningCalls,
      env: host.env,
      reasoningEffort: settings.reasoningEffort,
      guidance: !settings.pasted,
      todos: isCoding,
      subagents: isCoding,
      fallback: fallbacksOf(host, settings),
      tools: [...(more?.sources ?? []), ...(job.sources ?? [])],
      secrets: { ...more?.secrets, ...job.secrets },
      policy: { mode, sandbox, approvals: settings.approvals, rules: more?.rules },
      limits: { maxRounds, maxTokens, maxCost, maxOutputTokens, idleTimeoutMs, contextWindow },
      ...asking,
    },
    // The process ends with its run, and so would an MCP server that it has started.
    { settings, layers: loaded.layers, waitsForJobs: true },
  );
}

/** The events that what is said after a run depends on. */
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
