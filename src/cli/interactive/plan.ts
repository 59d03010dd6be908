import { terminalWords } from "../../core/wording/terminal.ts";
import type { Mode } from "../../policy/modes.ts";
import type { App } from "./app.ts";
import { type Choice, Menu } from "./dialogs.ts";
import { editText } from "./editor.ts";
import { MODE_DETAILS, setMode, workingModes } from "./modes.ts";

/** Asks about a plan. If the user accepts it, edited or not, this sets their mode and gives the prompt to go on with. */
export async function decideOnPlan(app: App, signal: AbortSignal, proposed: string): Promise<string | undefined> {
  const { ui, conversation } = app;
  await conversation.measure();
  const modes = workingModes(conversation).filter((mode) => mode !== "read-only");
  if (modes.length === 0) ui.view.note("Settings allow no changes here, so the plan stays a plan.", "dim");
  if (modes.length === 0 || app.hasWaitingMessage) return undefined;
  const choices: Choice<Mode | "change" | "no">[] = [
    ...modes.map((mode, index) => ({
      value: mode,
      label: `Yes, in ${mode} mode`,
      detail: MODE_DETAILS[mode],
      key: index === 0 ? ("y" as const) : undefined,
    })),
    { value: "change", label: "Edit the plan first" },
    { value: "no", label: "No, keep planning", key: "n" },
  ];
  const hint = "y or n, a number, or ↑↓ and Enter · or type what to change";
  for (let plan = proposed.trim(); ; ) {
    const answer = await ui.ask(new Menu("Carry out this plan?", choices, { hint }), signal, true);
    if (answer === "no") ui.view.note("Nothing was changed. Say what the plan should do differently.", "dim");
    if (answer === undefined || answer === "no") {
      app.editedPlan = plan === proposed.trim() ? undefined : plan;
      if (app.editedPlan) ui.view.note("The plan as you edited it goes with your next message.", "dim");
      return undefined;
    }
    if (answer !== "change") {
      setMode(app, answer);
      return plan === proposed.trim() ? terminalWords.planAccepted : terminalWords.planEdited(plan);
    }
    const edited = await editText(ui, plan);
    if (!edited || edited === plan) ui.view.note("The plan is as it was.", "dim");
    else {
      plan = edited;
      ui.view.note("The plan, as you edited it:", "dim");
      ui.view.answer(app.masked(plan));
    }
  }
}
