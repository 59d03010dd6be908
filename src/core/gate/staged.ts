import type { RunContext } from "../context.ts";
import type { CallState } from "../journal/entities.ts";
import { betweenPasses } from "../pacing.ts";
import { loadBlobs, reversed } from "../recovery/landing.ts";
import type { Execution, Plan } from "../tool.ts";
import type { ChangeSet } from "../workspace.ts";
import { allEffects, type Checked, type Validated } from "./checks.ts";
import { masked } from "./settle.ts";

/** Stores what a command left on its overlay, so that neither a crash nor a long wait for approval runs it again. */
export function recordStaged(run: RunContext, call: CallState, { changes, blobs }: ChangeSet, result: Execution): void {
  const { output, summary, halts, exitCode, sideEffects } = masked(run, result);
  run.journal.record({
    type: "call.staged",
    facts: { call: call.call, changes },
    content: { output, summary, halts, exitCode, sideEffects },
    blobs,
  });
}

/** A command's staged changes, as a write that has yet to be judged. */
export async function stagedWrite(
  run: RunContext,
  validated: Validated,
  fresh?: ChangeSet,
): Promise<Checked & { plan: Plan }> {
  const { changes = [], result = { output: "" } } = validated.call.staged ?? {};
  const set = fresh ?? { changes, blobs: await loadBlobs(run, [...changes, ...reversed(changes)]) };
  const plan = { ...set, result };
  await betweenPasses(run.clock, changes.length);
  return { ...validated, phase: "changes", risk: "write", plan, effects: allEffects({ effects: [], plan }) };
}
