import type { Definer } from "./definer.ts";

export function defineEvaluation(_definer: Definer): void {}
