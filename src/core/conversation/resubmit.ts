import { fromText, targetOf } from "../arguments.ts";
import { CALL_TOOL, CONTINUE, REDO } from "../control-tools.ts";
import type { CallRequest } from "../executor/request.ts";
import { findTool, withEdits } from "../executor/request.ts";
import { mayHaveApplied } from "../journal/call.ts";
import type { Conversation } from "../journal/conversation.ts";
import type { ModelCall } from "../journal/rounds.ts";
import { isObject, type JsonObject } from "../json.ts";
import { invalid } from "../refusals.ts";
import { oneLine } from "../text.ts";
import type { Tool } from "../tool.ts";
import { unquoted } from "../unquoting.ts";
import { argumentProblems } from "../wording/arguments.ts";
import { callWords } from "../wording/calls.ts";
import { jobWords } from "../wording/jobs.ts";
import { pendingWords } from "../wording/pending.ts";
import { overlapOf } from "./overlap.ts";

/** Below this, a draft costs little to lose and the model has most likely chosen to start again. */
const DRAFT_WORTH_A_WARNING = 200;

/** What a call really asks for, once `redo` and `continue_call` are seen through. */
export interface ResolvedCall extends CallRequest {
  /** The earlier call whose arguments it takes up. */
  of?: string;
  /** Something the model should know about how its call was read. */
  remark?: string;
  /** The remark cannot wait. */
  changed?: boolean;
}

type Written = Pick<ModelCall, "tool" | "args" | "edits">;
interface Known {
  conversation: Conversation;
  tools: ReadonlyMap<string, Tool>;
}

/** Throws an `invalid` ToolError if the tool or the earlier call will not do. */
export function resolveModelCall(request: Written, known: Known): ResolvedCall {
  if (!isResubmission(request)) return edited(request, withDraft(build(request, undefined, known), known));
  if (typeof request.args.call !== "string") throw invalid(argumentProblems.list([argumentProblems.missing("call")]));
  const named = known.conversation.calls.get(request.args.call);
  if (named?.pending && !named.settlement)
    throw invalid((named.job ? jobWords.stillRuns : pendingWords.stillWaits)(named.id));
  if (!named?.settlement) throw invalid(callWords.noSuchCall(request.args.call));

  const applied = (named.family ?? [named]).find(mayHaveApplied);
  if (applied) throw invalid(callWords.alreadyApplied(applied.id));
  // The model may name any call in a chain of continuations; the newest holds the longest draft.
  let source = named;
  while (source.extendedBy) source = known.conversation.call(source.extendedBy);
  if (request.tool === REDO && source.arrival !== "whole") throw invalid(callWords.notWhole(source.id));
  if (request.tool === CONTINUE && !source.settlement?.kept) throw invalid(callWords.notCutOff(source.id));
  return edited(request, build(request, source, known));
}

export function isResubmission({ tool }: { tool: string }): boolean {
  return tool === REDO || tool === CONTINUE;
}

/** What such a call does, and whether it blocks, depends on the call or the tool that it names. */
export function isIndirect({ tool }: { tool: string }): boolean {
  return isResubmission({ tool }) || tool === CALL_TOOL;
}

/** What a settled call asked for. Drafts are rebuilt from their pieces rather than stored again. */
export function resolvedEarlier(call: ModelCall, known: Known): ResolvedCall {
  const of = call.settlement?.of;
  return edited(call, build(call, of === undefined ? undefined : known.conversation.call(of), known));
}

/** The body received so far, for a tool whose calls can be continued. */
export function draftOf({ tool, args }: ResolvedCall): string {
  const body = tool.body.length === 1 ? args[tool.body[0] ?? ""] : undefined;
  return typeof body === "string" ? body : "";
}

function build(request: Written, source: ModelCall | undefined, known: Known): ResolvedCall {
  if (!source && request.tool === CALL_TOOL && known.tools.has(CALL_TOOL)) {
    const { name, arguments: args = {} } = request.args;
    if (typeof name !== "string" || isIndirect({ tool: name }))
      throw invalid(argumentProblems.list([argumentProblems.wrongType("name", "tool's name")]));
    if (!isObject(args)) throw invalid(argumentProblems.list([argumentProblems.wrongType("arguments", "object")]));
    return build({ tool: name, args }, undefined, known);
  }
  if (!source) {
    return { tool: findTool(request.tool, known.tools), args: request.args };
  }
  const earlier = resolvedEarlier(source, known);
  const { tool } = earlier;
  if (isResubmission({ tool: tool.name })) throw invalid(callWords.noSuchCall(source.id));
  const body = tool.body[0] ?? "";
  const restKey = request.tool === REDO ? undefined : request.tool === CONTINUE ? "content" : body;
  const overrides = Object.entries(request.args)
    .filter(([name]) => name !== restKey && (name !== "call" || !isResubmission(request)))
    .map(([name, value]) => [name, typeof value === "string" ? (fromText(value, name, tool.schema) ?? value) : value]);
  const args: JsonObject = { ...earlier.args, ...unquoted(Object.fromEntries(overrides), tool.schema) };
  if (restKey === undefined) return { tool, args, of: source.id };

  const [draft, rest] = [draftOf(earlier), request.args[restKey] ?? ""];
  if (typeof rest !== "string") throw invalid(argumentProblems.list([argumentProblems.wrongType(restKey, "string")]));
  const overlap = overlapOf(draft, rest);
  const remark = overlap > 0 ? callWords.overlapDropped(overlap) : undefined;
  return { tool, args: { ...args, [body]: draft + rest.slice(overlap) }, of: source.id, remark };
}

function edited({ edits }: Written, resolved: ResolvedCall): ResolvedCall {
  if (!edits) return resolved;
  const args = withEdits(resolved.args, edits);
  return { ...resolved, args, remark: callWords.edited(oneLine(JSON.stringify(edits), 2000)), changed: true };
}

/** A model may answer a cut-off call by opening the same tag again and writing only the rest. */
function withDraft(fresh: ResolvedCall, known: Known): ResolvedCall {
  const previous = known.conversation.rounds.at(-2)?.calls.at(-1);
  const settlement = previous?.settlement;
  if (!previous || previous.family?.some(mayHaveApplied) || settlement?.outcome !== "incomplete" || !settlement.kept)
    return fresh;
  if (settlement.tool !== fresh.tool.name || settlement.target !== targetOf(fresh.args, fresh.tool.body)) return fresh;

  const [draft, body] = [draftOf(resolvedEarlier(previous, known)), draftOf(fresh)];
  const startsAgain = draft.startsWith(body.slice(0, Math.min(draft.length, 40)));
  if (startsAgain) return fresh;
  // A word or two at the start of a line is shared by chance far too often to join on.
  const overlap = overlapOf(draft, body);
  if (overlap >= 24 || body.slice(0, overlap).includes("\n")) {
    const joined = build({ tool: fresh.tool.name, args: fresh.args }, previous, known);
    return { ...joined, remark: callWords.joinedToDraft(previous.id), changed: true };
  }
  if (draft.length < DRAFT_WORTH_A_WARNING) return fresh;
  return { ...fresh, remark: callWords.draftUnused(previous.id), changed: true };
}
