import { mkdtempSync, realpathSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { messageOf } from "../../core/errors.ts";
import type { RunResult } from "../../core/journal/events.ts";
import { roundedCost } from "../../core/price.ts";
import type { Store } from "../../core/store.ts";
import { type Conduct, conductOf } from "../../eval/conduct.ts";
import { type Aftermath, countWords, judge, textOf } from "../../eval/judge.ts";
import { PLAYBACK_MODEL, Playback } from "../../eval/playback.ts";
import type { Status, Trial } from "../../eval/results.ts";
import { sumOf } from "../../eval/statistics.ts";
import type { Suite } from "../../eval/suite.ts";
import type { Authorize } from "../../policy/index.ts";
import { tenantOf } from "../../runtime/holder.ts";
import type { Internals } from "../../runtime/options.ts";
import { newSessionId } from "../../runtime/sessions.ts";
import { type RuntimeOptions, wireRuntime } from "../../runtime.ts";
import { type Defaults, loadSettings } from "../../settings/index.ts";
import { timeoutSignal } from "../../system/waiting.ts";
import { removeTree } from "../../workspace/sandbox/scratch.ts";
import type { Host } from "../host.ts";
import { localUser } from "../place.ts";
import { type Agent, type Agents, hasWorkspace, layersFor } from "./agent.ts";
import { approverOf } from "./approver.ts";
import { requireSandbox, runCheck } from "./check.ts";
import { clearedPath, copyFolder, watchFolder } from "./folder.ts";
import type { PlannedTrial } from "./plan.ts";
import { toolsOf } from "./tools.ts";

const DEFAULT_TIMEOUT_MS = 600_000;
/** The ways for a run to fail that the model brings about. Any other says nothing about it. */
const MODELS_OWN_FAILURES = ["refusal", "maxResponseChars", "maxCallsPerRound", "overflow"];

const NO_SPENDING_LIMITS = {
  maxTokens: undefined,
  maxCost: undefined,
  maxOutputTokens: undefined,
  contextWindow: undefined,
};

/** What every trial of an evaluation shares. */
export interface Bench {
  host: Host;
  store: Store;
  suite: Suite;
  agents: Agents;
  signal: AbortSignal;
  /** Keeps the folders of trials that do not pass. */
  keep?: boolean;
  warn(message: string): void;
}

type Judgement = { status: Status; problems: string[]; words?: number };

const unjudged = (status: Status, problem: string): Judgement => ({ status, problems: [problem] });

export function untried({ combination, repeat }: PlannedTrial, status: Status, problem: string): Trial {
  return { ...combination, repeat, status, problems: [problem], rounds: 0, tokens: 0, words: 0, durationMs: 0 };
}

/** One trial, from a fresh folder to its verdict. It is `skipped` if it is cancelled, or needs more than `dollarsLeft`. */
export async function runTrial(bench: Bench, planned: PlannedTrial, dollarsLeft?: number): Promise<Trial> {
  const startedAt = Date.now();
  const folder = realpathSync(mkdtempSync(join(tmpdir(), "legato-eval-")));
  const attempt = new Attempt(bench, planned, folder, dollarsLeft);
  const judgement = await attempt.judgement().catch((error) => unjudged("error", messageOf(error)));
  await attempt.agent?.close();
  const { status, problems, words = 0 } = judgement;
  const isKept = bench.keep && (status === "failed" || status === "error");
  if (!isKept) await removeTree(folder);
  const { rounds = 0, tokens = 0, cost, tags } = attempt.conduct ?? {};
  return {
    ...planned.combination,
    repeat: planned.repeat,
    status,
    problems,
    session: attempt.conduct && attempt.session,
    folder: isKept ? folder : undefined,
    rounds,
    tokens,
    cost,
    words,
    tags,
    durationMs: Date.now() - startedAt,
  };
}

class Attempt {
  readonly session = newSessionId();
  /** As of the last run that ended. */
  conduct?: Conduct;
  agent?: Agent;
  private costOfEarlierRuns = 0;
  private readonly model: RuntimeOptions["model"];
  private readonly playback?: Playback;

  constructor(
    private readonly bench: Bench,
    private readonly planned: PlannedTrial,
    private readonly folder: string,
    private readonly dollarsLeft?: number,
  ) {
    const { speaker } = planned;
    this.model = "stream" in speaker ? speaker : new Playback(speaker);
    this.playback = this.model instanceof Playback ? this.model : undefined;
  }

  async judgement(): Promise<Judgement> {
    const { source, settings } = this.planned;
    const { host, signal, agents } = this.bench;
    this.agent = await agents.open(source);
    if (source.folder) copyFolder(source.folder.value, this.folder);
    for (const [path, text] of source.files) writeFileSync(clearedPath(this.folder, path), text);
    const aftermath = watchFolder(this.folder);
    const loaded = loadSettings({ env: host.env, workspace: this.folder, policyFiles: settings.policy });
    const internals = {
      layers: layersFor(this.agent, loaded.layers),
      settings: { ...settings, flow: this.planned.combination.flow },
    };
    if (source.expect.check) await requireSandbox(this.options(), internals);

    const obstacle = await this.converse(internals, loaded.defaults);
    if (obstacle || !this.conduct) return obstacle ?? unjudged("error", "The run left no journal.");
    const left = aftermath();
    const findings = judge(source.expect, this.conduct, left);
    const words = wordsIn(left);
    if (source.expect.check) {
      const surroundings = { options: this.options(), internals, session: this.session, signal };
      findings.push(await runCheck(source.expect.check, surroundings));
      if (signal.aborted) return unjudged("skipped", "It was cancelled.");
    }
    const problems = findings.filter((finding) => finding !== undefined);
    return { status: problems.length > 0 ? "failed" : "passed", problems, words };
  }

  /** Gives a judgement only if something kept the model from a fair try. */
  private async converse(internals: Internals, defaults: Defaults): Promise<Judgement | undefined> {
    const { host, suite, store, signal, warn } = this.bench;
    const { source } = this.planned;
    const { session, playback, folder } = this;
    const abortSignal = AbortSignal.any([signal, timeoutSignal(source.setup.timeoutMs ?? DEFAULT_TIMEOUT_MS)]);
    const { principal = localUser(), context } = source.setup;
    // A tool may write to its context, which the next trial must not see.
    const given = { abortSignal, principal, context: structuredClone(context) };
    for (const [index, { text, attach, mode, tools, instructions }] of source.prompts.entries()) {
      playback?.beginRun(index);
      if (text) this.costOfEarlierRuns = this.conduct?.cost ?? 0;
      const { sources, secrets } = toolsOf(host, suite, source, { folder, defaults });
      const options = this.options(mode);
      const added = { tools: [...(options.tools ?? []), ...sources], secrets: { ...options.secrets, ...secrets } };
      const runtime = wireRuntime({ ...options, ...added }, { ...internals, waitsForJobs: true });
      const attachments = attach.map(({ value }) => join(folder, value));
      const run = text
        ? runtime.run(text, { ...given, session, attachments, tools, instructions })
        : runtime.resume(session, given);
      let serverProblem: string | undefined;
      try {
        for await (const event of run) {
          playback?.observe(event);
          if (event.type !== "notice" || event.kind !== "tools") continue;
          if (source.setup.mcpConfig ?? source.setup.lock) serverProblem ??= event.message;
          else warn(event.message);
        }
      } finally {
        await runtime.close();
      }
      const result = await run.result;
      this.conduct = conductOf(await store.read({ tenant: tenantOf(given), session }));
      const obstacle = this.obstacleIn(result, serverProblem);
      if (obstacle || playback?.ranOut) return obstacle;
    }
    return undefined;
  }

  private obstacleIn({ status, error }: RunResult, serverProblem: string | undefined): Judgement | undefined {
    const { code = "", message = "" } = error ?? {};
    if (status === "cancelled" && this.bench.signal.aborted) return unjudged("skipped", "It was cancelled.");
    if (status === "cancelled") return unjudged("error", "It ran out of time. Raise timeout in the suite.");
    if (serverProblem) return unjudged("error", serverProblem);
    if (this.playback?.ranOut) return undefined;
    if (code === "maxCost" && this.dollarsForTheRun() <= (this.planned.settings.maxCost ?? Infinity))
      return unjudged("skipped", "--max-cost left no room for it.");
    const isOutside =
      ["budget", "maxCost"].includes(code) || (status === "failed" && !MODELS_OWN_FAILURES.includes(code));
    return isOutside ? unjudged("error", message) : undefined;
  }

  /** What --max-cost leaves for the current run, across its resumes. */
  private dollarsForTheRun(): number {
    const { dollarsLeft, costOfEarlierRuns } = this;
    return dollarsLeft === undefined ? Infinity : Math.max(0, roundedCost(dollarsLeft - costOfEarlierRuns));
  }

  private options(mode = this.planned.settings.mode): RuntimeOptions {
    const { combination, source, settings } = this.planned;
    const { sandbox, maxRounds, maxTokens, maxOutputTokens, contextWindow } = settings;
    const { agent, playback } = this;
    const own = agent?.options ?? {};
    const { instructions = own.instructions, guidance = own.guidance, approve } = source.setup;
    const most = Math.min(settings.maxCost ?? Infinity, this.dollarsForTheRun());
    const maxCost = most === Infinity ? undefined : most;
    const spending = playback ? NO_SPENDING_LIMITS : { maxTokens, maxCost, maxOutputTokens, contextWindow };
    return {
      ...own,
      model: this.model,
      // A trial's result is that of the model which it names.
      fallback: undefined,
      store: this.bench.store,
      env: own.env ?? this.bench.host.env,
      workspace: hasWorkspace({ source, agent }) ? this.folder : undefined,
      flow: combination.flow,
      instructions,
      guidance,
      reasoningCalls: settings.reasoningCalls,
      reasoningEffort: settings.reasoningEffort,
      policy: { ...own.policy, mode, sandbox, approvals: "ask", authorize: this.authorize() },
      onApproval: approve && approverOf(approve),
      limits: { ...own.limits, maxRounds, ...spending },
      prices: { ...own.prices, [PLAYBACK_MODEL]: { input: 0, output: 0 } },
    };
  }

  /** A recording holds each call back until its response has arrived. The application's own say follows. */
  private authorize(): Authorize | undefined {
    const [waits, own] = [this.playback?.hasArrived, this.agent?.options.policy?.authorize];
    if (!waits || !own) return waits ?? own;
    return async (...question) => {
      await waits();
      return own(...question);
    };
  }
}

function wordsIn({ changed, read }: Aftermath): number {
  return sumOf(changed, (path) => countWords(textOf(read(path) ?? new Uint8Array()) ?? ""));
}
