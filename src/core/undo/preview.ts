import { sleep } from "../clock.ts";
import { digest } from "../digest.ts";
import { LegatoError } from "../errors.ts";
import type { SessionContext } from "../executor/context.ts";
import type { Entry, FileChange } from "../workspace.ts";

const CHANGES_AT_ONCE = 1000;

/** Names exactly what a preview showed, so that its confirmation can be refused if that is no longer what would happen. */
export async function previewIdOf(session: SessionContext, facts: unknown[], changes: FileChange[]): Promise<string> {
  let id = digest(JSON.stringify([session.identity, facts]));
  for await (const slice of inSlices(session, changes)) {
    id = digest(JSON.stringify([id, slice.map(({ path, before, after }) => [path, textOf(before), textOf(after)])]));
  }
  return id.slice(0, 20);
}

/** Lets other work run between the slices of a long list. */
export async function* inSlices<Item>({ clock }: SessionContext, items: Item[], size = CHANGES_AT_ONCE) {
  for (let from = 0; from < items.length; from += size) {
    if (from > 0) await sleep(clock, 0);
    yield items.slice(from, from + size);
  }
}

export function stalePreview({ lease }: SessionContext, outcome = "Nothing was changed."): LegatoError {
  const cause = `Session ${lease.session} or its files have changed since that preview.`;
  return new LegatoError("stale-preview", `${cause} ${outcome} Look again, then confirm.`);
}

function textOf(entry: Entry | null): string {
  if (entry?.kind === "file") return `file ${entry.mode} ${entry.hash}`;
  if (entry?.kind === "folder") return `folder ${entry.mode}`;
  return entry ? `symlink ${entry.target}` : "";
}
