import { parentOf } from "../../core/paths.ts";
import type { Boundaries } from "../../core/policy.ts";
import type { Principal } from "../../core/tool.ts";

export type IsHidden = (path: string) => boolean;

/** Whether policy hides a resolved path, or a folder above it. Answers are remembered, so make one for each call. */
export function hiddenFrom(principal: Principal, boundaries: Boundaries | undefined): IsHidden {
  if (!boundaries) return () => false;
  const known = new Map<string, boolean>();
  return function isHidden(path: string): boolean {
    const hidden = known.get(path) ?? (path !== "." && (isHidden(parentOf(path)) || boundaries.hides(path, principal)));
    known.set(path, hidden);
    return hidden;
  };
}
