import { exitOf } from "../ending.ts";
import type { Call } from "../journal/call.ts";
import { betweenPasses } from "../pacing.ts";
import { callWords } from "../wording/calls.ts";
import type { ChangeSet } from "../workspace.ts";
import type { GateContext } from "./context.ts";
import { allEffects } from "./effects.ts";
import { masked } from "./masking.ts";
import type { Prepared, Validated } from "./prepare.ts";
import type { CallResult } from "./result.ts";
import { loadBlobs, reversed } from "./snapshots.ts";

// A sandboxed command runs on an overlay, so the workspace is untouched until its changes have been judged.

/** Stores what a command left there, so that neither a crash nor a long wait for approval runs it again. */
export function recordOverlay(
  context: GateContext,
  call: Call,
  { changes, blobs }: ChangeSet,
  result: CallResult,
): void {
  const { output, summary, informative, sideEffects } = masked(context, result);
  context.journal.record({
    type: "call.staged",
    facts: { call: call.id, changes, durationMs: result.durationMs },
    content: { output, summary, informative, sideEffects, ...exitOf(result) },
    blobs,
  });
}

/** A command's changes, as a write that has yet to be judged. They are read from the store unless they are `atHand`. */
export async function overlayWrite(context: GateContext, validated: Validated, atHand?: ChangeSet): Promise<Prepared> {
  const { changes = [], result = { output: "" } } = validated.call.overlay ?? {};
  const plan = {
    ...(atHand ?? { changes, blobs: await loadBlobs(context, [...changes, ...reversed(changes)]) }),
    result,
  };
  await betweenPasses(context.clock, changes.length);
  const effects = allEffects({ effects: [], plan });
  await betweenPasses(context.clock, effects.length);
  return { ...validated, phase: "changes", risk: "write", plan, effects };
}

/** The result of a command that ran, but whose changes were refused. */
export function withOverlayDiscarded({ result }: NonNullable<Call["overlay"]>, refusal: CallResult): CallResult {
  const why = String(refusal.output);
  const output = callWords.changesDiscarded(why, result.output);
  return { ...result, ...refusal, output, summary: why, prediction: undefined };
}
