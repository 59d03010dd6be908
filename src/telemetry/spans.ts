import type { Attributes } from "@opentelemetry/api";
import { shownOutcome } from "../core/ending.ts";
import type { Facts } from "../core/journal/records.ts";
import type { TokenUsage } from "../core/model.ts";
import { ERROR_TYPE, finishReasonOf, GEN_AI, modelAttributes, OPERATION } from "./conventions.ts";

/** A finished span, before it has a place in a trace. Times are in milliseconds since 1970. */
export interface Span {
  kind: keyof typeof OPERATION;
  /** Names the run, or the outside call at the top of the trace. It is the same in every process. */
  run: string;
  /** The number of the record that began it, and of the one that began its parent. */
  seq: number;
  parentSeq?: number;
  start: number;
  end: number;
  attributes: Attributes;
  events: { name: string; time: number; attributes: Attributes }[];
  /** It may quote content, so it is absent unless that is asked for. */
  errorMessage?: string;
}

export const COST = "legato.cost.usd";
export const CALL_DURATION = "legato.call.duration_ms";

export function nameOf({ kind, attributes }: Span): string {
  const subject = { run: GEN_AI.agent, round: GEN_AI.model, call: GEN_AI.tool }[kind];
  return `${OPERATION[kind]} ${attributes[subject]}`;
}

export function requestAttributes(model: string, usage: TokenUsage, cost: number | undefined): Attributes {
  return {
    ...modelAttributes(model),
    [GEN_AI.stream]: true,
    [GEN_AI.inputTokens]: usage.inputTokens,
    [GEN_AI.outputTokens]: usage.outputTokens,
    [GEN_AI.cacheReadTokens]: usage.cachedTokens,
    [GEN_AI.cacheWriteTokens]: usage.cacheWriteTokens,
    "legato.usage.estimated": usage.estimated,
    [COST]: cost,
  };
}

export function endingAttributes({ round, stop }: Facts<"round.ended">, errorCode: string | undefined): Attributes {
  const reason = finishReasonOf(stop);
  return {
    [GEN_AI.finishReasons]: [reason],
    [ERROR_TYPE]: reason === "error" ? (errorCode ?? stop) : undefined,
    "legato.round": round,
  };
}

/** Never the paths, although they are facts. */
export function decisionAttributes({ decision, rule, by, version }: Facts<"call.decided">): Attributes {
  return {
    "legato.call.decision": decision,
    "legato.call.rule": rule,
    "legato.call.approved_by": by.length > 0 ? by : undefined,
    "legato.tool.version": version,
  };
}

export function settlementAttributes(facts: Facts<"call.settled">): Attributes {
  const { call, tool, outcome, exitCode, risk, durationMs, of } = facts;
  const shown = shownOutcome(facts);
  return {
    [GEN_AI.tool]: tool,
    [GEN_AI.toolType]: "function",
    [GEN_AI.call]: call,
    [ERROR_TYPE]: ["ok", "exited", "skipped"].includes(shown) ? undefined : shown,
    "legato.call.outcome": outcome,
    "legato.call.exit_code": exitCode,
    "legato.call.risk": risk,
    "legato.call.of": of,
    [CALL_DURATION]: durationMs,
  };
}
