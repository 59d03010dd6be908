import { LegatoError } from "../../core/errors.ts";
import { EFFORTS } from "../../core/model.ts";
import { suggestion } from "../../core/suggestion.ts";
import { MODES, type Mode } from "../../policy/modes.ts";
import type { App } from "./app.ts";
import type { Conversation, ScreenMode } from "./conversation.ts";
import { Menu } from "./dialogs.ts";

export const MODE_DETAILS: Record<ScreenMode, string> = {
  "read-only": "changes nothing",
  ask: "asks before writes and commands",
  edit: "writes files; asks before commands",
  auto: "writes files and runs sandboxed commands",
  plan: "changes nothing, and ends with a plan for you to accept",
};
const SCREEN_MODES = [...MODES, "plan"] as const;

/** The modes that settings allow. `read-only` is among them only if no other is. */
export function workingModes(conversation: Conversation): Mode[] {
  const modes = MODES.filter((mode) => mode !== "read-only" && conversation.allows(mode));
  return modes.length > 0 ? modes : ["read-only"];
}

export function setMode({ conversation, approver }: App, mode: ScreenMode): void {
  conversation.mode = mode;
  approver.allowsWrites = false;
}

/** Shift-Tab. */
export function cycleMode(app: App): void {
  const cycle: ScreenMode[] = [...workingModes(app.conversation), "plan"];
  setMode(app, cycle[(cycle.indexOf(app.conversation.mode) + 1) % cycle.length] ?? "plan");
}

/** `/mode`. */
export async function changeMode(app: App, signal: AbortSignal, given: string): Promise<void> {
  const mode = await chosen(app, signal, "mode", SCREEN_MODES, given, app.conversation.mode, MODE_DETAILS);
  if (!mode) return;
  setMode(app, mode);
  app.ui.view.note(`The mode is ${fromWhen(app, mode)}: it ${MODE_DETAILS[mode]}.`, "dim");
}

/** `/effort`. */
export async function changeEffort(app: App, signal: AbortSignal, given: string): Promise<void> {
  const effort = await chosen(app, signal, "effort", EFFORTS, given, app.conversation.effort);
  if (!effort) return;
  app.conversation.effort = effort;
  app.ui.view.note(`The reasoning effort is ${fromWhen(app, effort)}.`, "dim");
}

function fromWhen({ running }: App, value: string): string {
  return running ? `${value} from the next run` : `now ${value}`;
}

/** What was typed after the command, or else a choice from a menu. */
async function chosen<Name extends string>(
  { ui, running }: App,
  signal: AbortSignal,
  kind: string,
  names: readonly Name[],
  given: string,
  present?: Name,
  details?: Record<Name, string>,
): Promise<Name | undefined> {
  const named = names.find((name) => name === given);
  if (named) return named;
  if (given) throw new LegatoError("usage", `There is no ${kind} ${given}. ${suggestion(given, names)}`);
  // A menu would be in the way of the run's own questions.
  if (running || ui.isAsking) throw new LegatoError("usage", `Just now, name the ${kind}: ${names.join(", ")}.`);
  const choices = names.map((name) => ({ value: name, label: name, detail: details?.[name] }));
  return ui.ask(new Menu(`Choose the ${kind}`, choices, { selected: present && names.indexOf(present) }), signal);
}
