import { isObject } from "../core/json.ts";
import type { Effect } from "../core/tool.ts";

const EFFECT_FIELDS: Record<string, string> = {
  read: "path",
  write: "path",
  delete: "path",
  network: "host",
  command: "command",
};

export function isEffect(effect: unknown): effect is Effect {
  return isObject(effect) && typeof effect[EFFECT_FIELDS[String(effect.kind)] ?? ""] === "string";
}

/** Without whatever else the tool attached, since effects go into the journal. */
export function plainEffect(effect: Effect): Effect {
  if (effect.kind === "network") return { kind: effect.kind, host: effect.host };
  if (effect.kind === "command") return { kind: effect.kind, command: effect.command };
  return { kind: effect.kind, path: effect.path };
}

export function checkedEffects(effects: unknown): Effect[] {
  if (Array.isArray(effects) && effects.every(isEffect)) return effects.map(plainEffect);
  throw new Error('The tool\'s effects() must return a list such as [{ kind: "write", path: "a.txt" }].');
}
