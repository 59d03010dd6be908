import { parentOf } from "../../core/paths.ts";
import type { Boundaries } from "../../core/policy.ts";
import type { ToolContext } from "../../core/tool.ts";
import { hiddenCopies } from "../../workspace/hidden-copies.ts";
import type { FileWorkspace } from "../../workspace/index.ts";
import type { Hit } from "./hits.ts";

export type IsHidden = (path: string) => boolean;

/** Whether policy hides a resolved path, or a folder above it. Answers are remembered, so make one for each call. */
export function hiddenFrom({ principal, context }: ToolContext, boundaries: Boundaries | undefined): IsHidden {
  if (!boundaries) return () => false;
  const known = new Map<string, boolean>();
  return function isHidden(path: string): boolean {
    const hidden =
      known.get(path) ?? (path !== "." && (isHidden(parentOf(path)) || boundaries.hides(path, principal, context)));
    known.set(path, hidden);
    return hidden;
  };
}

/** Leaves out the lines of files whose names are no secret, but which `read_file` would not give. */
export async function* readableHits(
  hits: AsyncIterable<Hit>,
  workspace: FileWorkspace,
  call: ToolContext,
  boundaries: Boundaries | undefined,
): AsyncGenerator<Hit> {
  if (!boundaries) return yield* hits;
  const isCopy = hiddenCopies(workspace, (path) => boundaries.hides(path, call.principal, call.context));
  let last: { path: string; isReadable: boolean } | undefined;
  for await (const hit of hits) {
    const { path } = hit;
    if (last?.path !== path)
      last = { path, isReadable: !isCopy(path) && !(await boundaries.hostRefuses?.(path, call)) };
    if (last.isReadable) yield hit;
  }
}
