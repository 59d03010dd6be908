import { randomUUID } from "node:crypto";
import { targetOf } from "../core/arguments.ts";
import { isBusy, untilFree } from "../core/busy.ts";
import { systemClock } from "../core/clock.ts";
import type { Environment } from "../core/environment.ts";
import { viewOfApproval } from "../core/executor/answers.ts";
import type { CallResult } from "../core/executor/result.ts";
import { type Call, callStatusOf, isWithHost } from "../core/journal/call.ts";
import type { Approval, Boundaries, Policy, Verdict } from "../core/policy.ts";
import { Secrets } from "../core/secrets.ts";
import { waitForAnswer } from "../core/session/answer-wait.ts";
import { DEFAULT_TENANT } from "../core/session/hold.ts";
import { asksTheSame, type OutsideContext } from "../core/session/outside-calls.ts";
import { type HostReport, settleHostedCall } from "../core/session/outside-recovery.ts";
import type { Store } from "../core/store.ts";
import { targetFindings } from "../core/target-findings.ts";
import { head } from "../core/text.ts";
import type { Principal } from "../core/tool.ts";
import { callWords } from "../core/wording/calls.ts";
import { gatewayWords } from "../core/wording/gateway.ts";
import { createPolicy } from "../policy/index.ts";
import { BUILT_IN } from "../policy/sample.ts";
import { withCircumstances } from "../runtime/circumstances.ts";
import { SessionHolder } from "../runtime/holder.ts";
import { type HeldForCalls, OpenSessions } from "../runtime/open-sessions.ts";
import { UndoValues } from "../runtime/undo-values.ts";
import { homeOf } from "../settings/places.ts";
import { policyViewOf } from "../settings/workspace-view.ts";
import { stateFolder } from "../system/state-folder.ts";
import { type FileWorkspace, openWorkspace } from "../workspace/index.ts";
import { accountsFor } from "./declared-edit.ts";
import type { Agent, Answer, HostCall, ToolEvent } from "./event.ts";
import { hostedTool } from "./hosted-tool.ts";
import { reachingOutside } from "./paths.ts";
import type { settingsFor } from "./setup.ts";

const LONGEST_OUTPUT_CHARS = 20_000;
const confinement = async () => ({ confined: false, chose: true, why: "Its agent runs it." }) as const;

interface Place {
  store: Store;
  session: string;
  root: string;
  principal: Principal;
  env: Environment;
  /** Aborts shortly before the agent would give up on the hook. */
  deadline: AbortSignal;
}

type Settings = ReturnType<typeof settingsFor> & { observes?: boolean };

/** One session of another agent. Each event comes to a new process, so all that lasts is in the journal. */
export class HookedSession {
  private readonly workspace: FileWorkspace;
  private readonly open: OpenSessions;
  /** The latest on each call that this process has judged. */
  private readonly verdicts = new Map<string | undefined, Verdict>();

  constructor(
    private readonly agent: Agent,
    private readonly place: Place,
  ) {
    const { store, root, env } = place;
    const home = stateFolder(env);
    this.workspace = reachingOutside(openWorkspace(root, { env, protectedFolders: [home] }), home);
    const parts = { store, workspace: this.workspace, secrets: new Secrets(env) };
    this.open = new OpenSessions(new SessionHolder(parts, new UndoValues()));
  }

  /** Takes the event's calls through the gate, up to their snapshots. All of them go ahead, or none. */
  async before(event: ToolEvent, settings: Settings): Promise<Answer> {
    const { store, session, deadline } = this.place;
    const policy = this.policyOf(settings);
    for (let hasWaited = false; ; hasWaited = true) {
      const answer = await this.hold((held) => this.judge(held, event, { ...settings, policy, hasWaited }));
      if ("decision" in answer) return answer.decision === "ask" ? withWarnings(answer, settings) : answer;
      const key = { tenant: DEFAULT_TENANT, session };
      if (!(await waitForAnswer({ store, clock: systemClock }, key, answer.call, deadline)))
        return withWarnings({ decision: "deny", reason: gatewayWords.pending(answer) }, settings);
    }
  }

  /** Records how the event's calls ended, and what they changed. */
  after({ id, calls }: ToolEvent, report: HostReport): Promise<void> {
    return this.hold(async ({ session }) => {
      for (const [index, reported] of calls.entries()) {
        const open = [...session.calls.open].filter((call) => isWithHost(call) && call.tool === reported.tool);
        // Its user may have edited a file's new contents at the agent's own prompt.
        const isSameFile = (call: Call) => isFileTool(call.tool) && targetOf(call.args) === targetOf(reported.args);
        const call =
          open.find(({ key }) => id !== undefined && key === keyOf(id, index)) ??
          open.findLast((one) => asksTheSame(one, reported)) ??
          open.findLast((one) => id === undefined && isSameFile(one));
        if (!call) continue;
        await settleHostedCall(session, call, reportOn(call, report), (found) => this.isAllItsOwn(reported, found));
      }
    });
  }

  /** The agent has exited, so no call that it has not reported will be. Questions go on waiting, since it may resume. */
  end(): Promise<void> {
    return this.hold(async ({ session }) => {
      for (const call of [...session.calls.open].filter(({ hosted }) => hosted))
        if (isWithHost(call)) await settleHostedCall(session, call);
        else if (callStatusOf(call) === "received") await settleHostedCall(session, call, NOT_RUN);
    });
  }

  private async isAllItsOwn({ tool, args }: HostCall, { changes = [], blobs }: CallResult): Promise<boolean> {
    const [before, after] = (["before", "after"] as const).map((side) =>
      changes.map((change) => change[side]).find((entry) => entry?.kind === "file"),
    );
    if (!isFileTool(tool) || !before || !after) return true;
    const [old, now] = [await this.place.store.readBlob(DEFAULT_TENANT, before.hash), blobs?.get(after.hash)];
    return !old || !now || accountsFor(args, new TextDecoder().decode(old), new TextDecoder().decode(now));
  }

  /** Gives the answer for the agent, or a question to wait for. */
  private async judge(
    held: HeldForCalls,
    { id, calls }: ToolEvent,
    {
      policy,
      mode,
      layers,
      approvals,
      observes,
      hasWaited,
    }: Settings & { policy: Policy & Boundaries; hasWaited: boolean },
  ): Promise<Answer | Approval> {
    const { session } = held;
    const gate = {
      ...{ ...session, policy, mode, observes, signal: this.place.deadline, dryRun: false },
      quotas: layers.flatMap(({ budgets }) => budgets.quotas),
      parks: approvals !== "deny",
      delegates: approvals === "ask" && this.agent.asks,
    };
    const keys = calls.map((call, index) => {
      const key = id === undefined ? undefined : keyOf(id, index);
      const known = key === undefined ? undefined : session.calls.byKey.get(key);
      // Some providers use an id again. And while this hook waited, another may have used the approval up.
      const isSpent = known && (known.settlement || !asksTheSame(known, call) || (hasWaited && isWithHost(known)));
      return key === undefined || isSpent ? randomUUID() : key;
    });

    const judged: Call[] = [];
    for (const onlyDecides of calls.length > 1 ? [true, false] : [false]) {
      for (const [index, call] of calls.entries()) {
        const key = judged[index]?.key ?? keys[index];
        const one = await this.submit(held, gate, call, { key, onlyDecides, others: judged });
        judged[index] = one;
        if (!one.settlement) continue;
        for (const other of judged) if (!other.settlement) await settleHostedCall(session, other, NOT_RUN);
        return { decision: "deny", reason: `Legato: ${one.settlement.observation}` };
      }
      const waiting = judged.find((call) => callStatusOf(call) === "awaiting-approval");
      if (waiting) return viewOfApproval(this.place.session, waiting, session.clock.now());
    }
    return observes ? { decision: "pass" } : this.answerFor(judged);
  }

  private async submit(
    { calls }: HeldForCalls,
    gate: OutsideContext & { policy: Boundaries },
    hosted: HostCall,
    { key, onlyDecides, others }: { key?: string; onlyDecides: boolean; others: Call[] },
  ): Promise<Call> {
    const { tool, args } = hosted;
    const { policy, principal } = gate;
    const hides = (path: string) => policy.hides(path, principal);
    const { policyFiles = [] } = policy;
    const surroundings = { workspace: this.workspace, home: homeOf(this.place.env), hides, policyFiles };
    const { call, done } = await calls.submit(
      { ...gate, tools: new Map([[tool, hostedTool(hosted, surroundings)]]) },
      {
        ...{ tool, args, key, onlyDecides, origin: "hook", agent: this.agent.name, hosted: true },
        // The agent's next attempt at a call that was left waiting has a new id.
        takesUp: (owed) => !owed.intent && !others.includes(owed),
      },
    );
    await done;
    return call;
  }

  /** Only a rule that names the whole call may spare it the agent's own question. */
  private answerFor(calls: Call[]): Answer {
    const reasonOf = ({ id, decision }: Call) => `Legato: ${this.verdicts.get(id)?.reason ?? decision?.rule}`;
    const delegated = calls.find(({ decision }) => decision?.delegated);
    if (delegated) return { decision: "ask", reason: reasonOf(delegated) };
    const [first] = calls;
    const isCovered = first && calls.every(({ id }) => this.verdicts.get(id)?.isCovered);
    return isCovered ? { decision: "allow", reason: reasonOf(first) } : { decision: "pass" };
  }

  private policyOf({ mode, layers }: Settings): Policy & Boundaries {
    const view = policyViewOf(this.workspace, this.place.env);
    const policy = withCircumstances(createPolicy({ mode, layers, confinement, ...view }), confinement);
    const judge: Policy["judge"] = async (question) => {
      const verdict = await policy.judge(question);
      // The reason is all that the agent's own prompt shows.
      const findings = verdict.decision === "ask" ? targetFindings(question.targets) : [];
      this.verdicts.set(question.call, { ...verdict, reason: [verdict.reason, ...findings].join(" ") });
      return verdict;
    };
    return { ...policy, judge };
  }

  /** An agent runs the hooks of parallel calls side by side, so this waits its turn for as long as it may. */
  private async hold<Result>(work: (held: HeldForCalls) => Promise<Result>): Promise<Result> {
    const { session, principal, deadline } = this.place;
    const attempt = () =>
      this.open.use(session, { principal }, async (held) => async () => {
        const result = await work(held);
        await held.session.journal.commit();
        return result;
      });
    return untilFree(attempt, () => deadline.aborted).catch((error) => {
      throw isBusy(error) ? new Error(gatewayWords.otherCallRuns) : error;
    });
  }
}

const NOT_RUN: HostReport = { outcome: "skipped", output: callWords.hostRefused };

/** An agent shows nothing else that a hook says, and a rule that awaits trust may be why the call asks. */
function withWarnings(answer: Extract<Answer, { reason: string }>, { warnings }: Settings): Answer {
  return { ...answer, reason: [answer.reason, ...warnings].join(" ") };
}

function keyOf(id: string, index: number): string {
  return head(id, 200) + (index === 0 ? "" : `#${index + 1}`);
}

function isFileTool(tool: string): boolean {
  return Object.hasOwn(BUILT_IN, tool) && tool.endsWith("_file");
}

function reportOn({ tool }: Call, report: HostReport): HostReport {
  // What a file held is not Legato's to keep, and a change has its snapshot.
  if (report.outcome === "ok" && (isFileTool(tool) || tool === "grep")) return { outcome: "ok", output: "" };
  const output = head(report.output, LONGEST_OUTPUT_CHARS);
  // A command that gave no exit code was stopped, perhaps half way.
  return { ...report, output, ...(tool === "run_command" && report.outcome === "failed" && { outcome: "unknown" }) };
}
