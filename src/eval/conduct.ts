import { shownOutcome } from "../core/ending.ts";
import type { Conversation } from "../core/journal/conversation.ts";
import type { RunStatus } from "../core/journal/conversation-records.ts";
import { foldRecords } from "../core/journal/journal.ts";
import type { JournalRecord, RecordShapes } from "../core/journal/records.ts";
import type { ModelCall } from "../core/journal/rounds.ts";
import { isObject, type JsonObject } from "../core/json.ts";
import { roundedCost } from "../core/price.ts";
import type { StoredRecord } from "../core/store.ts";
import type { Outcome } from "../core/tool.ts";
import { isBuiltIn } from "../tools/names.ts";

/** A call as what really ran: a `redo` stands for the call that it sent again. */
export interface MadeCall {
  call: string;
  tool: string;
  args: JsonObject;
  paths: string[];
  /** A command that exited with an error counts as `failed`. */
  outcome?: Outcome;
  /** Its outcome in the journal was `ok`: it took effect, whatever its exit code. */
  ran?: boolean;
  /** What a tool from a pack or an MCP server threw. Built-in tools fail as a matter of course, as on a missing file. */
  threw?: string;
}

/** `ignored`: native calls in their place. `misplaced`: fenced, quoted or indented. `unused`: no tag of any kind. */
export type TagUse = "followed" | "ignored" | "misplaced" | "malformed" | "unused";

/** What a trial did, as its journal has it. */
export interface Conduct {
  end?: { status: RunStatus } & RecordShapes["run.ended"]["content"];
  calls: MadeCall[];
  rounds: number;
  tokens: number;
  /** Absent if any request had no price. */
  cost?: number;
  /** Absent in the flows that teach no tags. */
  tags?: TagUse;
}

export function conductOf(stored: StoredRecord[]): Conduct {
  const state = foldRecords(stored).conversation;
  const spending = (stored as JournalRecord[]).flatMap((record) =>
    record.type === "round.ended" || record.type === "summary.attempted" ? record.facts : [],
  );
  const isPriced = spending.length > 0 && spending.every(({ cost }) => cost !== undefined);
  return {
    end: state.run?.end,
    calls: [...state.calls.values()].map((call) => madeCall(call, state)),
    rounds: state.rounds.length,
    tokens: spending.reduce((sum, { usage }) => sum + usage.inputTokens + usage.outputTokens, 0),
    cost: isPriced ? roundedCost(spending.reduce((sum, { cost = 0 }) => sum + cost, 0)) : undefined,
    tags: tagUseOf(state),
  };
}

export function madeCall(call: ModelCall, state: Conversation): MadeCall {
  const args = call.parsed?.args ?? argumentsOf(call, state);
  const named = [args.path, args.source, args.destination].filter((path) => typeof path === "string");
  const shown = call.settlement && shownOutcome(call.settlement);
  const tool = call.settlement?.tool ?? call.tool;
  const hasThrown = (shown === "failed" || shown === "unknown") && !isBuiltIn(tool);
  return {
    call: call.id,
    tool,
    threw: hasThrown ? call.settlement?.observation : undefined,
    args,
    paths: [...(call.decision?.paths ?? []), ...named],
    outcome: shown === "exited" ? "ok" : shown,
    ran: call.settlement?.outcome === "ok",
  };
}

function argumentsOf({ args, settlement, tool }: ModelCall, state: Conversation): JsonObject {
  if (settlement?.of) {
    const { call: _original, ...changed } = args;
    return { ...argumentsOf(state.call(settlement.of), state), ...changed };
  }
  return settlement && settlement.tool !== tool && isObject(args.arguments) ? (args.arguments as JsonObject) : args;
}

function tagUseOf({ epoch, rounds, calls }: Conversation): TagUse | undefined {
  if (epoch?.flow !== "inline" && epoch?.flow !== "text") return undefined;
  const declared = new Set(epoch.tools.map(({ name }) => name));
  const all = [...calls.values()];
  const tags = all.filter(({ form }) => form !== "native");
  if (rounds.some(({ nearMisses }) => nearMisses.length > 0)) return "misplaced";
  if (all.some(({ form, tool }) => form === "native" && !declared.has(tool))) return "ignored";
  const hasStrayCloser = rounds.some(({ cuts }) => cuts.some(({ cause }) => cause === "stray-closer"));
  const leftOpen = ({ arrival, round }: ModelCall) => arrival === "partial" && rounds[round - 1]?.end?.stop === "end";
  if (hasStrayCloser || tags.some((call) => call.arrival === "malformed" || leftOpen(call))) return "malformed";
  return tags.length > 0 ? "followed" : "unused";
}
