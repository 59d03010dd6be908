import { targetOf } from "../core/arguments.ts";
import { resolveModelCall } from "../core/conversation/resubmit.ts";
import { withEdits } from "../core/executor/request.ts";
import { isModelCall } from "../core/journal/rounds.ts";
import { SessionState } from "../core/journal/state.ts";
import type { JsonObject } from "../core/json.ts";
import type { Circumstances, PolicyQuestion, Tally, Verdict } from "../core/policy.ts";
import { REDACTED } from "../core/redaction.ts";
import { type Target, valuesAt } from "../core/targets.ts";
import type { Effect, Tool } from "../core/tool.ts";
import { createEngine } from "../policy/engine.ts";
import { createPolicy, type Mode, type PolicyLayer } from "../policy/index.ts";
import { callerMiss } from "../policy/rules.ts";
import { targetsByRule } from "../policy/targets.ts";
import { isBuiltIn } from "../tools/names.ts";
import { declaredBy } from "./calls.ts";
import { toolsOf } from "./context.ts";
import type { Recording, Stored } from "./recording.ts";

type Ruling = Pick<Verdict, "decision" | "rule">;
type Judged = Stored<"call.decided" | "approval.requested">;

interface Case {
  call: string;
  tool: string;
  target: string;
  /** `changes`: what a command left on its overlay. */
  phase: PolicyQuestion["phase"];
  was: Ruling;
}

export interface PolicyComparison {
  session: string;
  /** How many verdicts were reached again, the different ones included. */
  judged: number;
  different: (Case & { now: Ruling & { reason: string } })[];
  unjudged: (Case & { why: string })[];
}

/** The verdict rests on something that the journal does not hold. */
class NotRecorded extends Error {}

/** Puts each recorded question to another policy. Each is judged as it stood, as if every call before it had gone as it did. */
export async function compareWithPolicy(
  recording: Recording,
  layers: PolicyLayer[],
  mode?: Mode,
): Promise<PolicyComparison> {
  const records = recording.records as Stored[];
  const comparison: PolicyComparison = { session: recording.info.session, judged: 0, different: [], unjudged: [] };
  const trial = new PolicyTrial(recording.info.session, layers);
  const nameOf = ({ facts }: Judged) => `${facts.call} ${facts.subject}`;
  // A question that is asked, decided, and decided again after a crash is one question.
  const latest = new Map(records.filter(isJudged).map((record) => [nameOf(record), record]));
  const children = new Map(
    records.flatMap(({ type, facts }) => (type === "call.started" && facts.child ? [[facts.call, facts.child]] : [])),
  );

  for (const record of records) {
    trial.follow(record);
    if (!isJudged(record) || latest.get(nameOf(record)) !== record) continue;
    const { call, tool, rule, phase = "call" } = record.facts;
    const decision = verdictIn(record);
    const args = trial.argumentsOf(record);
    const judged: Case = { call, tool, target: targetOf(args), phase, was: { decision, rule } };
    try {
      const now = await trial.judge(record, args, judged, mode);
      comparison.judged++;
      if (now.decision !== decision)
        comparison.different.push({ ...judged, now: { decision: now.decision, rule: now.rule, reason: now.reason } });
    } catch (error) {
      if (!(error instanceof NotRecorded)) throw error;
      comparison.unjudged.push({ ...judged, why: error.message });
    }
    const session = children.get(call);
    if (!session) continue;
    const child = await recording.child?.(session);
    // A read-only child stays so, whatever mode its parent is tried in.
    const below = child && (await compareWithPolicy(child, layers, args.write ? mode : undefined));
    const within = <One extends Case>(one: One) => ({ ...one, call: `${call}~${one.call}` });
    comparison.judged += below?.judged ?? 0;
    comparison.different.push(...(below?.different.map(within) ?? []));
    comparison.unjudged.push(
      ...(below?.unjudged.map(within) ?? [{ ...judged, why: `its sub-agent's calls are in session ${session}` }]),
    );
  }
  return comparison;
}

/** What policy said, whatever then became of the call. */
function verdictIn({ type, facts }: Judged): Verdict["decision"] {
  if (type === "approval.requested") return "ask";
  return facts.observed ?? (facts.asks || facts.delegated ? "ask" : facts.decision);
}

function isJudged(record: Stored): record is Judged {
  return record.type === "call.decided" || record.type === "approval.requested";
}

/** The real policy engine, at one point in the session after another. */
class PolicyTrial {
  private readonly state = new SessionState();
  /** The mode of the latest run, and of each call from outside a run. */
  private mode = "ask";
  private readonly outsideModes = new Map<string, string>();
  private tools = new Map<string, Tool>();
  /** What each call would have added to the new policy's totals. `null` if it could not be judged. */
  private readonly tallies = new Map<string, { time: number; added: Tally[] | null }>();
  private readonly policy;
  private readonly engine;
  private circumstances: Circumstances = {};
  /** What the analysis of a command tried to read, such as the script behind `npm test`. */
  private filesWanted: string[] = [];

  constructor(
    private readonly session: string,
    layers: PolicyLayer[],
  ) {
    const readFile = (path: string) => void this.filesWanted.push(path);
    const confinement = async () => this.circumstances.confinement ?? unknown("how commands were confined");
    const byMode = new Map<Mode, ReturnType<typeof createPolicy>>();
    this.engine = createEngine({ layers, readFile });
    this.policy = (mode: Mode) => {
      const policy = byMode.get(mode) ?? createPolicy({ mode, layers, readFile, confinement });
      byMode.set(mode, policy);
      return policy;
    };
  }

  follow(record: Stored): void {
    this.state.fold(record, record.time);
    if (record.type === "run.started" || record.type === "run.resumed") this.mode = record.facts.setup.mode;
    if (record.type === "call.submitted") this.outsideModes.set(record.facts.call, record.facts.mode);
    if (record.type === "epoch.started") this.tools = toolsOf(this.state.conversation.epoch);
  }

  argumentsOf(record: Judged): JsonObject {
    if (record.type === "approval.requested") return record.content.args;
    if (record.content?.parsed) return record.content.parsed.args;
    const call = this.state.calls.get(record.facts.call);
    if (!isModelCall(call)) return withEdits(call.args, call.edits);
    return resolveModelCall(call, { conversation: this.state.conversation, tools: this.tools }).args;
  }

  async judge(record: Judged, args: JsonObject, { call, tool, phase, was }: Case, mode?: Mode): Promise<Verdict> {
    const stored = this.state.calls.get(call);
    const { principal } = stored.caller;
    const isAsked = record.type === "approval.requested";
    const declared = isAsked ? record.content.effects : declaredBy(record);
    const effects: Effect[] = [...declared, ...((isAsked ? record.content : record.facts).planned ?? [])];
    const circumstances = (isAsked ? record.content.circumstances : record.content) ?? {};
    this.circumstances = circumstances;
    this.filesWanted = [];
    if (phase !== "changes") this.tallies.set(call, { time: record.time, added: null });
    // A call that was refused early may have arrived whole all the same.
    const isPartial = phase === "early" && isModelCall(stored) && stored.arrival !== "whole";
    if (!isPartial) this.checkConditions(record, args);
    const { targets, untraced } = this.targetsOf(tool, isPartial ? {} : args, circumstances);

    const verdict = await this.policy(mode ?? ((this.outsideModes.get(call) ?? this.mode) as Mode)).judge({
      ...{ session: this.session, call, tool, risk: record.facts.risk, effects, principal, context: undefined },
      phase: phase === "early" && !isPartial ? "call" : phase,
      hosted: stored.hosted,
      args: isPartial ? {} : args,
      kinds: record.content?.parsed?.kinds,
      targets,
      grants: async () => [...this.state.calls.grants, ...(circumstances.grants ?? [])],
      total: async (name, windowMs) =>
        circumstances.totals?.find((total) => total.name === name && total.windowMs === windowMs)?.before ??
        this.totalOf(call, name, record.time - windowMs),
    });
    if (phase !== "changes") this.tallies.set(call, { time: record.time, added: verdict.tallies ?? [] });
    // An origin that is missing could have made it ask, or be why a condition failed.
    if (untraced && verdict.decision === "allow") unknown(`where ${untraced} came from`);
    if ((untraced || !circumstances.targets) && this.readsOrigins(verdict.rule)) unknown("where its targets came from");
    if (verdict.decision === "deny") return verdict;
    if (this.filesWanted[0]) throw new NotRecorded(`it depends on what ${this.filesWanted[0]} held`);
    if (verdict.decision === was.decision) return verdict;
    if (isPartial) throw new NotRecorded("it was cut off before its arguments had arrived");
    if (/^(quota:|tool:|authorize$|policy-error$)/.test(was.rule))
      throw new NotRecorded(`it was decided by ${was.rule}, not by a rule`);
    return verdict;
  }

  /** The tool's own targets stay, while those that rules name are now the new policy's. */
  private targetsOf(tool: string, args: JsonObject, { targets: traced = [] }: Circumstances) {
    const named = targetsByRule(this.engine.rules, tool);
    const targets: Target[] = traced.filter(({ name, byRule }) => !byRule || named.includes(name));
    const isUntraced = (name: string) => valuesAt(args, name).length > 0 && !targets.some((one) => one.name === name);
    return { targets, untraced: named.find(isUntraced) };
  }

  private readsOrigins(rule: string): boolean {
    const variables = this.engine.rules.find(({ name }) => name === rule)?.when?.variables ?? [];
    return variables.includes("origins") || variables.includes("targets");
  }

  /** Throws if a condition or an effect that matters was kept out of the journal. */
  private checkConditions({ facts, content }: Judged, args: JsonObject): void {
    const call = this.state.calls.get(facts.call);
    const caller = { tool: facts.tool, principal: call.caller.principal };
    const { rules, totals } = this.engine;
    const conditions = [
      ...rules.flatMap((rule) => (callerMiss(rule, caller) ? [] : (rule.when ?? []))),
      ...totals.flatMap((total) => (total.counts(facts.tool) ? [total.when ?? [], total.amount ?? []].flat() : [])),
    ];
    const reads = (name: string) => conditions.some(({ variables }) => variables.includes(name));
    if (reads("context")) throw new NotRecorded("a condition reads the host's context, which is never stored");
    // The first release judged arguments before they were parsed, and an early refusal comes before that too.
    const isUnparsed = facts.phase === "early" || (isModelCall(call) && !this.state.conversation.epoch?.taught);
    if (isUnparsed && reads("args") && !isBuiltIn(facts.tool))
      throw new NotRecorded("a condition reads its arguments, and what its schema makes of them was not recorded");
    const isRedacted = JSON.stringify(args).search(REDACTED) >= 0;
    if (isRedacted && (reads("args") || reads("targets")))
      throw new NotRecorded("a condition reads its arguments, and some were redacted");
    const isWithheld =
      "withheld" in facts ? facts.withheld : isRedacted && content !== undefined && "effects" in content;
    if (isWithheld) throw new NotRecorded("what it touches was redacted");
  }

  /** A total that the old policy did not read can be added up again only if it is this session's own. */
  private totalOf(call: string, name: string, since: number): number {
    if (!name.endsWith(`/session/${this.session}`))
      return unknown(`the running total ${name}, which other sessions add to,`);
    const counts = this.engine.totals.find(
      (total) => total.key({ session: this.session, principal: {} }) === name,
    )?.counts;
    let sum = 0;
    for (const [other, { time, added }] of this.tallies) {
      const { intent, settlement } = this.state.calls.get(other);
      const stands = intent && (!settlement || settlement.outcome === "ok" || settlement.outcome === "unknown");
      if (other === call || time < since || !stands || !counts?.(intent.tool)) continue;
      if (!added) return unknown(`what ${other} added to the running total ${name}`);
      for (const tally of added) if (tally.name === name) sum += tally.amount;
    }
    return sum;
  }
}

function unknown(what: string): never {
  throw new NotRecorded(`${what} was not recorded`);
}
