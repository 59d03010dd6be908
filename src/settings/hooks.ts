import type { Field } from "../core/field.ts";
import { HOOK_POINTS, type HookAnswer, type HookEvent, type HookPoint } from "../core/hook.ts";
import type { ToolContext } from "../core/tool.ts";
import { globProblem } from "../policy/globs.ts";
import { commandProblem } from "./checks.ts";

const LONGEST_HOOK_MS = 600_000;

// biome-ignore lint/suspicious/noConfusingVoidType: a function with no `return` must fit.
type Returned = HookAnswer | undefined | void;

interface HookAt<On extends HookPoint> {
  on: On;
  /** Names or patterns of the tools whose calls it is for. By default, all. */
  tool?: string | string[];
  /** A shell command, which gets the event as JSON on stdin, or in the library a function. */
  run: string | ((event: Extract<HookEvent, { on: On }>, context: ToolContext) => Returned | Promise<Returned>);
  /** The command runs outside the sandbox. */
  unconfined?: boolean;
  /** Default 30 seconds. */
  timeoutMs?: number;
}

export type HookOptions = HookAt<"before"> | HookAt<"after"> | HookAt<"end">;

export function readHooks(field: Field): HookOptions[] {
  return field.items().map((item) => {
    const example = "as in { on: before, tool: run_command, run: ./check.sh }";
    if (typeof item.value === "string") item.fail(`a hook needs a point and a command, ${example}.`);
    const { on, tool, run, unconfined, timeoutMs } = item.keys(["on", "tool", "run", "unconfined", "timeoutMs"]);
    if (!on || !run) return item.fail(`a hook needs both on and run, ${example}.`);
    if (tool && on.value === "end") tool.fail("a hook at the end of a run is about no tool. Leave tool out.");
    return {
      on: on.choice(HOOK_POINTS),
      run: typeof run.value === "function" ? run.value : run.text(commandProblem),
      ...(tool && { tool: tool.texts(globProblem) }),
      ...(unconfined?.flag() && { unconfined: true }),
      ...(timeoutMs && { timeoutMs: timeoutMs.count(LONGEST_HOOK_MS) }),
    } as HookOptions;
  });
}

/** For whoever is asked to trust it. */
export function describeHook({ on, tool, run, unconfined }: HookOptions): string {
  const when = on === "end" ? "at the end of a run" : `${on} ${[tool ?? "each call"].flat().join(", ")}`;
  return `${run} (${when}${unconfined ? ", outside the sandbox" : ""})`;
}
