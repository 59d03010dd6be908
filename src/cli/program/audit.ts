import type { Definer } from "./definer.ts";

export function defineAudit(_definer: Definer): void {}
