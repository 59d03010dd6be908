import type { Definer } from "./definer.ts";

export function defineUsage(_definer: Definer): void {}
