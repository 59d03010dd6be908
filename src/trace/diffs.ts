import { systemClock } from "../core/clock.ts";
import { type Ignored, sumUp } from "../core/generated.ts";
import { lastNameOf } from "../core/paths.ts";
import { Secrets } from "../core/secrets.ts";
import { type Blobs, type FileChange, isFolderChange } from "../core/workspace.ts";
import { isSensitive } from "../policy/sensitive.ts";
import { describeChanges } from "../workspace/describe.ts";
import type { Diffs, FileDiff } from "./model.ts";

export const DIFF_LIMITS = { files: 100, bytes: 8_000_000 };

/** What must not be shown of stored files. By default: files that hold secrets by convention, and known key formats. */
export interface Masking {
  isHidden?(path: string): boolean;
  secrets?: Secrets;
  /** What a command changed at these paths is summed up. */
  ignored?: Ignored;
}

/** A diff for each of the first changes that are not summed up. Folders are left out, unless they are all that changed. */
export async function diffOf(
  blobOf: (hash: string) => Promise<Uint8Array | undefined>,
  changes: FileChange[],
  always: ReadonlySet<string>,
  { isHidden = isSensitive, secrets = new Secrets({}), ignored }: Masking = {},
): Promise<Diffs> {
  // By hash, so that moving a secret to a harmless name does not show it.
  const hidden = new Set(
    changes.flatMap((change) => (isHidden(change.path) ? filesOf(change).map(({ hash }) => hash) : [])),
  );
  const { shown, generated } = await sumUp(systemClock, changes, always, ignored);
  const worth = worthShowing(shown);
  const diffs: FileDiff[] = [];
  let room = DIFF_LIMITS.bytes;
  for (const change of worth.slice(0, DIFF_LIMITS.files)) {
    const files = filesOf(change);
    const source = sourceOf(change, shown);
    const size = files.reduce((sum, file) => sum + file.size, 0);
    const blobs: Blobs = new Map();
    let withheld: FileDiff["withheld"];
    if (files.some(({ hash, size }) => size > 0 && hidden.has(hash))) withheld = "hidden";
    else if (size > room) withheld = "too-large";
    else {
      room -= size;
      for (const { hash } of files) {
        const bytes = await blobOf(hash);
        if (bytes) blobs.set(hash, bytes);
        else withheld = "gone";
      }
    }
    const movedFrom = source === undefined ? undefined : new Map([[change.path, source]]);
    const described = describeChanges({ changes: [change], blobs, movedFrom }, "person");
    const [title = "", ...lines] = secrets.mask(described).split("\n");
    diffs.push({ path: change.path, title, lines, withheld });
  }
  return { diff: diffs, morePaths: worth.length - diffs.length || undefined, generated };
}

/** Without the folders that came or went with files, and without the old names of moved files. */
function worthShowing(changes: FileChange[]): FileChange[] {
  const files = changes.filter((change) => !isFolderChange(change));
  const arrived = new Set(files.flatMap(({ after }) => (after?.kind === "file" && after.size > 0 ? after.hash : [])));
  const shown = files.filter(({ before, after }) => after || before?.kind !== "file" || !arrived.has(before.hash));
  return shown.length > 0 ? shown : changes;
}

/** Where a file was moved from: a path that the same call removed, with the same contents. */
export function sourceOf({ path, after }: FileChange, changes: FileChange[]): string | undefined {
  if (after?.kind !== "file" || after.size === 0) return undefined;
  const removed = changes.filter(
    (other) => !other.after && other.before?.kind === "file" && other.before.hash === after.hash,
  );
  return (removed.find((other) => lastNameOf(other.path) === lastNameOf(path)) ?? removed[0])?.path;
}

function filesOf({ before, after }: FileChange) {
  return [before, after].flatMap((entry) => (entry?.kind === "file" ? entry : []));
}
