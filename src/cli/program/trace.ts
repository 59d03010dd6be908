import type { Definer } from "./definer.ts";

export function defineTrace(_definer: Definer): void {}
