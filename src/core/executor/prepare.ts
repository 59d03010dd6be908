import { LegatoError } from "../errors.ts";
import type { Call } from "../journal/call.ts";
import { isUnresolved, mayHaveApplied } from "../journal/call.ts";
import type { JsonObject } from "../json.ts";
import { leavesOf, REDACTED } from "../redaction.ts";
import { invalid } from "../refusals.ts";
import type { Effect, Plan, Risk, Tool } from "../tool.ts";
import { callWords } from "../wording/calls.ts";
import { OMITTED } from "../wording/compaction.ts";
import { timed } from "./attempts.ts";
import type { GateContext } from "./context.ts";
import { decideUnasked, throwIfRefused } from "./decide.ts";
import { pathsOf, resolveEffects, riskOf } from "./effects.ts";
import type { Turn } from "./executor.ts";
import { overlayWrite } from "./overlay.ts";
import type { Parse } from "./parsing.ts";
import { parse } from "./parsing.ts";
import type { QueuePlace } from "./queue.ts";
import { withQuotationJudged } from "./quotations.ts";
import type { CallRequest } from "./request.ts";
import { requestHash } from "./request.ts";
import type { CallResult } from "./result.ts";
import { sessionView, toolContext } from "./tool-context.ts";
import { verdictOn } from "./verdict.ts";

/** A call that has passed stages 1 and 2. */
export interface Validated extends Parse {
  call: Call;
  /** Its `risk` is that of this call. */
  tool: Tool;
  /** The parsed arguments, as the journal may hold them. */
  args: JsonObject;
  /** The same with redacted values put back. It is the very same object if there are none. */
  revealed: JsonObject;
  /** The hash of its request. */
  request: string;
  /** What the tool says that it will touch. */
  declared: Effect[];
}

/** A call that has passed stages 1 to 5. In the phase `changes` it stands for what a command changed on its overlay. */
export interface Prepared extends Validated {
  phase: "call" | "changes";
  /** With resolved paths. */
  effects: Effect[];
  plan?: Plan;
  risk: Risk;
}

/** Stages 1 to 5. They change nothing. Throws a ToolError if the call cannot run as it is written. */
export async function prepare(context: GateContext, call: Call, turn: Turn): Promise<Prepared | CallResult> {
  const vetoed = turn.client.veto();
  if (vetoed) return vetoed;

  // 1. The tool is registered, at the version that the call was written for, and that version is not withheld.
  const request = context.requestOf(call, context.tools);
  const { name, version } = request.tool;
  if (!call.versions.some((pin) => pin.name === name && pin.version === version))
    throw invalid(callWords.otherVersion(name));
  throwIfRefused(context, call);
  const withheld = request.tool.whyWithheld && (await request.tool.whyWithheld());
  if (withheld) return { outcome: "denied", output: callWords.denied(withheld), withheld: true };

  // 2. The arguments match its schema.
  const validated = await validate(context, call, request);
  if (dependsOnEarlierWrite(context, validated, turn.place)) {
    await turn.place.afterEarlierCalls();
    return prepare(context, call, turn);
  }
  const leftOut = turn.client.screen?.(validated) ?? (await reasonToLeaveOut(context, validated));
  if (leftOut) return leftOut;
  await turn.locks.take(context, validated);
  // A command that ran before a crash or a wait is not run again. Only its changes are left to judge.
  if (call.overlay) return overlayWrite(context, validated);

  return assess(context, validated).catch((error) => refuseUnplanned(context, validated, error));
}

/** Stage 2. */
export async function validate(context: GateContext, call: Call, request: CallRequest): Promise<Validated> {
  const { tool } = request;
  if (!tool.quotesPlaceholders) refusePlaceholders(context, request);
  const parsing = await parse(context, call, request, {
    redacts: context.policy.redactions(tool.name, context.principal),
  });
  const args = parsing.parsed?.args ?? request.args;
  const revealed = context.redactor.reveal(args);
  const risk = tool.riskOf && (await timed(context, call.id, tool, (given) => tool.riskOf?.(parsing.input, given)));
  return {
    ...parsing,
    call,
    tool: risk ? { ...tool, risk } : tool,
    args,
    revealed,
    request: requestHash(request),
    declared: tool.effects(parsing.input),
  };
}

/** Stages 3 to 5. */
export async function assess(context: GateContext, validated: Validated): Promise<Prepared> {
  const { call, tool, input, declared } = validated;
  // 3. Its paths resolve inside the workspace.
  const effects = resolveEffects(declared, context.workspace);
  // 4. The preview. A file tool's is its plan, which becomes a diff only if someone is to read it.
  const plan = "plan" in tool ? await tool.plan(input, sessionView(context, call)) : undefined;
  // 5. The risk of this call.
  return { ...validated, phase: "call", effects, plan, risk: riskOf(tool, effects, plan?.risk) };
}

/** A write would store the placeholder in place of the value, and a read would answer about the placeholder. */
function refusePlaceholders({ redactor, secrets }: GateContext, { tool, args }: CallRequest): void {
  for (const text of leavesOf(redactor.reveal(args))) {
    const omitted = tool.risk === "read" ? undefined : OMITTED.exec(text)?.[0];
    const placeholder = secrets.placeholderIn(text) ?? text.match(REDACTED)?.[0] ?? omitted;
    if (placeholder) throw invalid(callWords.holdsPlaceholder(placeholder));
  }
}

function dependsOnEarlierWrite({ workspace }: GateContext, { declared }: Validated, place: QueuePlace): boolean {
  if (place.isFirst || place.overlap !== "writes") return false;
  try {
    return place.isBehindWriteTo(pathsOf(resolveEffects(declared, workspace)));
  } catch {
    // An earlier write may be what lets the path resolve.
    return true;
  }
}

async function reasonToLeaveOut(context: GateContext, validated: Validated): Promise<CallResult | undefined> {
  const { call, tool, input, declared, request } = validated;
  if (context.dryRun && "execute" in tool && riskOf(tool, declared) !== "read") {
    const isContained = await tool.isContained?.(input, toolContext(context, call.id, context.signal));
    if (!isContained) return { outcome: "skipped", output: callWords.cannotBeStaged };
  }
  const isInDoubtNearby = context.relatives?.().some(({ calls }) => {
    const other = calls.unknown.get(request);
    return other && isUnresolved(other) && other.settlement?.risk !== "execute";
  });
  if (isInDoubtNearby) return { outcome: "denied", output: callWords.repeatsUnknownNearby };
  const doubtful = context.calls.unknown.get(request);
  if (!doubtful || !mayHaveApplied(doubtful)) return undefined;
  // A user who asks again after an interrupted `npm test` means it. One who asks again about an order may not.
  const isAskedAnew = doubtful.settlement?.risk === "execute" && doubtful.caller !== call.caller;
  const isMadeKnowingly = call.number > (doubtful.resolvedAfterCall ?? Infinity);
  return isAskedAnew || isMadeKnowingly
    ? undefined
    : { outcome: "denied", output: callWords.repeatsUnknown(doubtful.id) };
}

/** Why a plan failed can reveal what a file holds, so policy's refusal of the call comes first. */
async function refuseUnplanned(context: GateContext, validated: Validated, error: unknown): Promise<never> {
  const effects = resolveEffects(validated.declared, context.workspace);
  const unplanned: Prepared = { ...validated, phase: "call", effects, risk: riskOf(validated.tool, effects) };
  const verdict = error instanceof LegatoError ? undefined : await verdictOn(context, unplanned);
  if (verdict?.decision === "deny") decideUnasked(context, unplanned, verdict);
  throw await withQuotationJudged(context, validated.call.id, error);
}
