import { ToolError } from "../core/errors.ts";
import { reversed } from "../core/executor/snapshots.ts";
import { lastNameOf } from "../core/paths.ts";
import { stagedChanges } from "../core/session/review.ts";
import { callWords } from "../core/wording/calls.ts";
import { type Entry, type FileChange, folderOf, type StagedChanges, type Workspace } from "../core/workspace.ts";
import type { Calls } from "./calls.ts";
import { filledInto, type Taped } from "./tape.ts";

const FOLDER: Entry = { kind: "folder", mode: 0o755 };
/** What someone else has put at a path. It matches no recorded entry. */
const FOREIGN: Entry = { kind: "symlink", target: "\0" };
const REFUSED = "\0refused ";

/** The first call that an undo reached. */
export function firstUndone({ facts: { calls, left, restores } }: Taped<"undo.started">): number {
  return [...calls, ...left, ...restores].reduce((first, call) => Math.min(first, Number(call.slice(1))), Infinity);
}

/** There are no files. Asked how a path stands, it says what the records ahead show that the core found there. */
export class RecordedWorkspace implements Workspace {
  readonly id = "replay";
  readonly root = "";
  private readonly refusals: ToolError[] = [];
  /** The call whose files the gate is looking at. */
  private call?: string;
  private view?: {
    at: Taped | undefined;
    call: string | undefined;
    entry(path: string): Entry | null;
    changes: FileChange[];
    folders?: Folders;
  };

  constructor(private readonly calls: Calls) {}

  /** A path that cannot be resolved, for this reason. */
  refusing(error: ToolError): string {
    return REFUSED + (this.refusals.push(error) - 1);
  }

  /** The gate is about to act on this call. */
  attendTo(call: string): void {
    this.call = call;
  }

  resolve = (path: string): string => {
    if (path.startsWith(REFUSED)) throw this.refusals[Number(path.slice(REFUSED.length))];
    return path;
  };

  entry(path: string): Entry | null {
    return this.now(path).entry(path);
  }

  async examineEach<Item>(items: Iterable<Item>, look: (item: Item) => void): Promise<void> {
    for (const item of items) look(item);
  }

  list(folder: string): string[] {
    const view = this.now();
    view.folders ??= foldersOf(view.changes);
    const names = view.folders.names.get(folder) ?? [];
    // A folder that an undo left standing held something of someone else's.
    return view.folders.changed.has(folder) ? names : [...names, "\0"];
  }

  capture(paths: string[]): Map<string, Entry> {
    const call = this.activeCall();
    if (!call) {
      const inside = this.now().changes.filter(({ path }) => path.startsWith(`${paths[0]}/`));
      return new Map(inside.toReversed().flatMap(({ path, before }) => (before ? [[path, before]] : [])));
    }
    const [settled, snapshot] = [this.calls.endOf(call), this.calls.stateOf(call)?.intent?.snapshot];
    if (!snapshot) return new Map(this.calls.intentOf(call)?.snapshot?.entries);
    if (!settled?.facts.changes) throw new ToolError("What the call changed was too large to keep.");
    const entries = new Map(snapshot.entries);
    for (const { path, after } of settled.facts.changes) after ? entries.set(path, after) : entries.delete(path);
    return entries;
  }

  async stage(): Promise<StagedChanges> {
    const { calls } = this;
    const call = this.activeCall();
    const isInTheGate = call !== undefined && calls.tape.lastOf(call) !== undefined;
    const failIfItDid = () => {
      const [next, settled] = [calls.tape.earliest, isInTheGate ? calls.endOf(call) : undefined];
      if (next?.type === "undo.ended" && !next.facts.applied) throw new ToolError("The undo could not be made.");
      if (settled && settled.facts.outcome !== "ok") throw calls.errorOf(settled);
    };
    failIfItDid();
    const temps = isInTheGate ? (calls.intentOf(call)?.plan?.temps ?? []) : [];
    return { temps, commit: async () => failIfItDid(), async discard() {} };
  }

  describe(): string {
    return "";
  }

  async sweep(): Promise<void> {}

  async sync(): Promise<void> {}

  /** The call in the gate, or else the one that a crash interrupted. Nothing during an undo or a review. */
  private activeCall(path?: string): string | undefined {
    const { state } = this.calls.director;
    const isUndoing = state.undos.at(-1) !== undefined && state.undos.at(-1)?.applied === undefined;
    if (isUndoing) return undefined;
    if (this.call && !this.calls.stateOf(this.call)?.settlement) return this.call;
    const open = unsettledCalls(state).filter(({ intent }) => intent?.plan || intent?.snapshot);
    if (open.length < 2) return open[0]?.call;
    return (open.find(({ intent }) => intent?.plan?.changes.some((change) => change.path === path)) ?? open[0])?.call;
  }

  private now(path?: string) {
    const [at, call] = [this.calls.tape.earliest, this.activeCall(path)];
    if (!this.view || this.view.at !== at || this.view.call !== call)
      this.view = { at, call, ...(call ? this.aroundCall(call) : this.aroundUndo(at)) };
    return this.view;
  }

  private aroundCall(call: string) {
    const { calls } = this;
    const state = calls.stateOf(call);
    const isInTheGate = calls.tape.lastOf(call) !== undefined;
    const changes = (isInTheGate ? (state?.staged ?? calls.intentOf(call)?.plan) : state?.intent?.plan)?.changes ?? [];
    const settled = isInTheGate ? undefined : calls.endOf(call);
    const entries = new Map(
      changes.map(({ path, before, after }) => [path, settled?.facts.outcome === "ok" ? after : before]),
    );
    const doubt = settled?.facts.outcome === "unknown" ? calls.history.outputOf(settled) : undefined;
    const entry = (path: string) => {
      const foreign = doubt && filledInto(callWords.changedSinceInterruption, doubt);
      if (doubt && foreign === undefined) throw new ToolError(doubt.slice(callWords.interrupted.length + 1));
      return path === foreign ? FOREIGN : (entries.get(path) ?? null);
    };
    return { changes, entry };
  }

  private aroundUndo(next: Taped | undefined) {
    const { state } = this.calls.director;
    const undoing = state.undos.at(-1)?.applied === undefined ? state.undos.at(-1) : undefined;
    const planned = next?.type === "undo.started" || next?.type === "review.started" ? next.facts : undefined;
    const changes = (undoing ?? state.reviewing ?? planned)?.changes;
    // With no undo ahead, the files were found changed, and the model was only told.
    if (!changes) return { changes: [], entry: this.inConflict() };

    const goals = new Map(
      this.historyBehind(next)
        .toReversed()
        .map(({ path, before }) => [path, before]),
    );
    const found = new Map(changes.map(({ path, before }) => [path, before]));
    const parents = new Set<string>();
    for (const { path } of changes) for (let up = folderOf(path); up !== ""; up = folderOf(up)) parents.add(up);
    const unreachable =
      next?.type === "undo.started"
        ? next.facts.unreachable
        : next?.type === "review.started"
          ? next.facts.unreachable
          : [];
    const entry = (path: string): Entry | null => {
      if (unreachable?.includes(path)) throw new ToolError("It could not be read.");
      if (found.has(path)) return found.get(path) ?? null;
      const goal = goals.get(path);
      return goal === undefined || (parents.has(path) && goal?.kind !== "folder") ? FOLDER : goal;
    };
    return { changes, entry };
  }

  private inConflict() {
    const { state } = this.calls.director;
    const from = state.round?.cuts.find(({ cause }) => cause === "stray-closer")?.from ?? Infinity;
    const { effects, changesOf } = effectsFrom(state, from);
    const paths = new Set(effects.flatMap(changesOf).map(({ path }) => path));
    return (path: string) => (paths.has(path) ? FOREIGN : FOLDER);
  }

  /** The changes that the next undo or review sets out to take back. */
  private historyBehind(next: Taped | undefined): FileChange[] {
    const { state } = this.calls.director;
    if (next?.type === "review.started") return reversed(stagedChanges(state));
    if (next?.type !== "undo.started") return [];
    if (next.facts.reverts) return state.undos[next.facts.reverts - 1]?.changes ?? [];
    const { effects, changesOf } = effectsFrom(state, firstUndone(next));
    return effects.flatMap(changesOf);
  }
}

/** An index, since a large undo lists thousands of folders. */
interface Folders {
  names: Map<string, string[]>;
  changed: Set<string>;
}

function foldersOf(changes: FileChange[]): Folders {
  const names = new Map<string, string[]>();
  for (const { path } of changes.filter(({ before }) => before)) {
    const siblings = names.get(folderOf(path)) ?? [];
    siblings.push(lastNameOf(path));
    names.set(folderOf(path), siblings);
  }
  return { names, changed: new Set(changes.map(({ path }) => path)) };
}
