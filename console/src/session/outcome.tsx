import { useContext } from "preact/hooks";
import { Icon, type IconName } from "../ui/icon.tsx";
import type { Tone } from "../ui/states.tsx";
import { StandingContext } from "./rolled-back.tsx";
import type { Call } from "./shapes.ts";

type Ending = Pick<
  Call,
  "call" | "job" | "outcome" | "exitCode" | "halts" | "prediction" | "undone" | "restored" | "staged"
>;

const LOOKS: Record<Call["outcome"] | "undone" | "exited", [Tone, IconName]> = {
  ok: ["good", "check"],
  failed: ["bad", "close"],
  invalid: ["bad", "close"],
  denied: ["bad", "stops"],
  unknown: ["warn", "alert"],
  waiting: ["warn", "clock"],
  unsettled: ["live", "clock"],
  exited: ["plain", "skip"],
  skipped: ["plain", "skip"],
  incomplete: ["plain", "cut"],
  undone: ["plain", "undo"],
};

/** A command's outcome is `ok` if it ran. Code 1 from one that only reads, such as `grep`, is no failure, nor is one that was expected. */
export function shownOutcome({ outcome, exitCode = 0, halts, prediction, undone }: Ending): keyof typeof LOOKS {
  if (undone) return "undone";
  if (outcome !== "ok" || (exitCode === 0 && !halts)) return outcome;
  return prediction !== "held" && (halts || exitCode > 1) ? "failed" : "exited";
}

export function isRunningJob({ job, outcome }: Ending): boolean {
  return job !== undefined && outcome === "unsettled";
}

export function toneOf(call: Ending): Tone {
  return LOOKS[shownOutcome(call)][0];
}

export function Outcome({ call }: { call: Ending }) {
  const name = shownOutcome(call);
  const labels: Record<string, string> = {
    unsettled: isRunningJob(call) ? "running" : "pending",
    exited: `exit ${call.exitCode}`,
    ok: call.staged ? "staged" : "ok",
  };
  const standing = useContext(StandingContext).get(call.call);
  if (standing === "left" && !call.undone && name !== "unknown")
    return (
      <span class="outcome warn">
        <Icon name="alert" />
        {call.restored ? "partly undone" : "not undone"}
      </span>
    );
  if (standing === "kept") labels.ok = "kept";
  const [tone, icon] = LOOKS[name];
  return (
    <span class={`outcome ${tone}`}>
      <Icon name={icon} />
      {labels[name] ?? name}
    </span>
  );
}
