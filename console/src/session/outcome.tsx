import { Icon, type IconName } from "../ui/icon.tsx";
import type { Tone } from "../ui/states.tsx";
import type { Call } from "./shapes.ts";

type Ending = Pick<Call, "outcome" | "undone" | "staged">;

const LOOKS: Record<Call["outcome"] | "undone", [Tone, IconName]> = {
  ok: ["good", "check"],
  failed: ["bad", "close"],
  invalid: ["bad", "close"],
  denied: ["bad", "stops"],
  unknown: ["warn", "alert"],
  waiting: ["warn", "clock"],
  unsettled: ["live", "clock"],
  skipped: ["plain", "skip"],
  incomplete: ["plain", "cut"],
  undone: ["plain", "undo"],
};

export function toneOf({ outcome, undone }: Ending): Tone {
  return LOOKS[undone ? "undone" : outcome][0];
}

export function Outcome({ call: { outcome, undone, staged } }: { call: Ending }) {
  const name = undone ? "undone" : outcome;
  const [tone, icon] = LOOKS[name];
  return (
    <span class={`outcome ${tone}`}>
      <Icon name={icon} />
      {name === "unsettled" ? "pending" : name === "ok" && staged ? "staged" : name}
    </span>
  );
}
