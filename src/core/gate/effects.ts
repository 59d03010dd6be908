import { sleep } from "../clock.ts";
import type { SessionContext } from "../context.ts";
import { ToolError } from "../errors.ts";
import { type Effect, RISKS, type Risk, type Tool } from "../tool.ts";
import { callWords } from "../wording/calls.ts";
import { type Blobs, type Entry, type FileChange, sameEntry, type Workspace } from "../workspace.ts";

const RISK_OF_EFFECT = {
  read: "read",
  write: "write",
  delete: "write",
  network: "network",
  command: "execute",
} as const;
const LONGEST_LOCK_WAIT_MS = 15 * 60_000;

export function resolveEffects(effects: Effect[], workspace: Workspace | undefined): Effect[] {
  return effects.map((effect) =>
    "path" in effect ? { ...effect, path: need(workspace).resolve(effect.path, effect.kind) } : effect,
  );
}

export function need(workspace: Workspace | undefined): Workspace {
  if (!workspace) throw new ToolError(callWords.needsWorkspace);
  return workspace;
}

/** A call is as risky as the worst of what its tool claims and what it says it will touch. */
export function riskOf(tool: Tool, effects: Effect[], raised: Risk = "read"): Risk {
  const risks = [tool.risk, raised, ...effects.map((effect) => RISK_OF_EFFECT[effect.kind])];
  return risks.reduce((a, b) => (RISKS.indexOf(a) >= RISKS.indexOf(b) ? a : b));
}

/** The model cannot know what such a call did, even when it succeeds. */
export function isUnforeseeable(risk: Risk): boolean {
  return RISKS.indexOf(risk) >= RISKS.indexOf("network");
}

export function changedPaths(effects: Effect[]): string[] {
  return effects.flatMap((effect) => (effect.kind === "write" || effect.kind === "delete" ? effect.path : []));
}

export function touchesWorkspace(effects: Effect[]): boolean {
  return effects.some(({ kind }) => kind === "write" || kind === "delete" || kind === "command");
}

/** The changes that lead from one state of some paths to another, in an order in which they can be made. */
export function changesBetween(before: Map<string, Entry | null>, after: Map<string, Entry | null>): FileChange[] {
  const changes = [...new Set([...before.keys(), ...after.keys()])]
    .map((path) => ({ path, before: before.get(path) ?? null, after: after.get(path) ?? null }))
    .filter((change) => !sameEntry(change.before, change.after));
  return inWorkableOrder(changes);
}

/** Removals from the inside out, then the rest from the outside in. */
export function inWorkableOrder(unordered: FileChange[]): FileChange[] {
  const changes = unordered.toSorted((a, b) => a.path.length - b.path.length);
  return [...changes.filter(({ after }) => !after).reverse(), ...changes.filter(({ after }) => after)];
}

/** What a tool did to the paths that it declared, given how they stood before it ran. */
export function changesSince(
  snapshot: { paths: string[]; entries: [string, Entry][] },
  workspace: Workspace,
  blobs: Blobs,
): FileChange[] {
  return changesBetween(new Map(snapshot.entries), workspace.capture(snapshot.paths, blobs));
}

/** Keeps other sessions' effects out of the workspace, or away from whatever else `name` stands for. */
export class WorkspaceLock {
  private held = false;

  constructor(
    private readonly session: SessionContext,
    private readonly name = session.workspace?.id,
  ) {}

  async take(): Promise<void> {
    const { store, lease, clock, signal } = this.session;
    if (this.held || this.name === undefined) return;
    const startedAt = clock.now();
    let told = false;
    for (let waitMs = 2; !(await store.lockWorkspace(lease, this.name)); waitMs = Math.min(waitMs * 2, 100)) {
      if (signal.aborted || clock.now() - startedAt > LONGEST_LOCK_WAIT_MS)
        throw new ToolError(callWords.workspaceBusy);
      if (!told && clock.now() - startedAt > 1000) {
        told = true;
        this.session.emit({
          type: "notice",
          kind: "waiting",
          message: "Waiting for another session to finish a call.",
        });
      }
      await sleep(clock, waitMs, signal);
    }
    this.held = true;
  }

  async release(): Promise<void> {
    if (!this.held || this.name === undefined) return;
    this.held = false;
    await this.session.store.unlockWorkspace(this.session.lease, this.name);
  }
}
