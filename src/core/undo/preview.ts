import { digest } from "../digest.ts";
import { LegatoError } from "../errors.ts";
import type { SessionContext } from "../executor/context.ts";
import { inSlices } from "../pacing.ts";
import type { Entry, FileChange } from "../workspace.ts";

/** Names exactly what a preview showed, so that its confirmation can be refused if that is no longer what would happen. */
export async function previewIdOf(session: SessionContext, facts: unknown[], changes: FileChange[]): Promise<string> {
  let id = digest(JSON.stringify([session.identity, facts]));
  for await (const slice of inSlices(session.clock, changes)) {
    id = digest(JSON.stringify([id, slice.map(({ path, before, after }) => [path, textOf(before), textOf(after)])]));
  }
  return id.slice(0, 20);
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
