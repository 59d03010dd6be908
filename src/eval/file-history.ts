import { ranDirectly } from "../core/journal/check-log.ts";
import { foldRecords } from "../core/journal/journal.ts";
import type { JournalRecord } from "../core/journal/records.ts";
import { isGitRecord, isOutside } from "../core/paths.ts";
import type { StoredRecord } from "../core/store.ts";
import type { SeenFile } from "../core/tool.ts";
import type { Entry, FileChange } from "../core/workspace.ts";

/** What a path held. A read tells a file's content but not its mode, and `null` is absence. */
export type Known = Entry | { kind: "file"; hash: string; mode?: undefined } | null;

export interface FileHistory {
  /** Every path that the session read or changed, as it stood before. */
  start: Map<string, Known>;
  /** The paths that it changed, as it left them. A later rollback by the user does not count. */
  end: Map<string, { entry: Entry | null; byCommand: boolean }>;
  /** Paths that something else changed between two of its calls. */
  disturbed: string[];
  /** Paths of `end` that a later command may have changed unrecorded, since it ran on no overlay. */
  unsure: Set<string>;
}

export function fileHistoryOf(stored: StoredRecord[]): FileHistory {
  const state = foldRecords(stored);
  const start: FileHistory["start"] = new Map();
  const end: FileHistory["end"] = new Map();
  const [disturbed, unsure] = [new Set<string>(), new Set<string>()];

  function note(path: string, found: Known): void {
    const expected = end.has(path) ? end.get(path)?.entry : start.get(path);
    if (expected !== undefined && identityOf(expected) !== identityOf(found)) {
      if (!unsure.has(path)) disturbed.add(path);
    } else if (!end.has(path) && (expected === undefined || (found && "size" in found))) start.set(path, found);
  }
  function see(seenFiles: SeenFile[] = []): void {
    for (const { path, hash } of seenFiles) if (hash) note(path, { kind: "file", hash });
  }
  function apply(changes: FileChange[], byCommand = false): void {
    for (const { path, before, after } of changes) {
      // A case has only the workspace's own files.
      if (isOutside(path) || isGitRecord(path)) continue;
      note(path, before);
      end.set(path, { entry: after, byCommand });
      unsure.delete(path);
    }
  }

  for (const record of stored as JournalRecord[]) {
    if (record.type === "run.started") see(record.facts.saw);
    if (record.type === "undo.started" && record.facts.round !== undefined) apply(record.facts.changes);
    if (record.type !== "call.settled") continue;
    const { call, tool, outcome, changes, saw } = record.facts;
    const { intent, decision, overlay } = state.calls.get(call);
    for (const [path, entry] of intent?.snapshot?.entries ?? []) note(path, entry);
    const planned = outcome === "ok" ? (intent?.plan?.changes ?? []) : [];
    if (tool === "copy_file") {
      const [source, destination] = decision?.paths ?? [];
      // Nothing snapshots what a copy only reads, but the copy shows what it was.
      for (const { path, after } of source && destination ? planned : []) {
        if (`${path}/`.startsWith(`${destination}/`)) note(source + path.slice(destination?.length), after);
      }
    }
    if (ranDirectly(state.calls.get(call))) for (const path of [...start.keys(), ...end.keys()]) unsure.add(path);
    see(saw);
    apply(changes ?? planned, overlay !== undefined);
  }
  return { start, end, disturbed: [...disturbed], unsure };
}

/** Equal for equal contents, whatever their modes. */
export function identityOf(known: Known): string {
  if (known?.kind === "file") return known.hash;
  return known?.kind === "symlink" ? `link to ${known.target}` : (known?.kind ?? "nothing");
}
