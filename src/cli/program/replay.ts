import type { Definer } from "./definer.ts";

export function defineReplay(_definer: Definer): void {}
