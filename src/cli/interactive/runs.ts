import { existsSync } from "node:fs";
import { join, resolve } from "node:path";
import type { RunEvent } from "../../core/journal/events.ts";
import type { Run } from "../../core/loop/run-handle.ts";
import { listOf } from "../../core/text.ts";
import { terminalWords } from "../../core/wording/terminal.ts";
import type { Attachment } from "../../workspace/attachments.ts";
import { isLandmark, remedyFor, showLeftovers } from "../next-steps.ts";
import { localUser } from "../place.ts";
import type { App } from "./app.ts";
import { isCommand, wasStopped } from "./call-lines.ts";
import { mentionsIn } from "./mentions.ts";

/** Starts a run. `typed` is the command that stands for the prompt, and is on the screen already. */
export async function send(
  app: App,
  abortSignal: AbortSignal,
  prompt: string,
  typed?: string,
  more: Attachment[] = [],
): Promise<void> {
  const { ui, conversation, editedPlan } = app;
  const { root, session, runsStored } = conversation;
  if (typed === undefined) ui.view.prompt(app.masked(prompt));
  const { attached, refused } = mentionsIn(prompt, root, ui.host.env, app.isHidden);
  const given = app.attachments.splice(0).map((file) => (existsSync(file) ? file : resolve(root, file)));
  const files = [...given, ...attached.map((path) => join(root, path))];
  if (files.length > 0)
    ui.display.print(ui.theme.paragraph(`Attached ${listOf([...given, ...attached])}`, ui.display.width, "dim"));
  if (refused.length > 0) ui.view.note(`Not attached, since no tool may read it: ${listOf(refused)}.`, "yellow");
  try {
    app.editedPlan = undefined;
    const ran =
      conversation.ownCommands.length > 0 ? await (await import("./shell.ts")).unseenCommands(conversation) : [];
    const choices = await conversation.choicesForRun();
    const plan = editedPlan ? [{ name: terminalWords.planUnderDiscussion, text: editedPlan }] : [];
    const options = {
      session,
      attachments: [...plan, ...ran, ...files, ...more],
      dryRun: app.flags.dryRun,
      abortSignal,
      ...choices,
    };
    const run = conversation.wired.runtime.run(prompt, { ...options, principal: localUser() });
    await follow(app, abortSignal, run, choices.plan);
  } finally {
    // The run was refused, for a reason that is shown, so the message goes back to be edited.
    if (conversation.runsStored === runsStored) {
      ui.composer.restore(typed ?? prompt);
      app.editedPlan = editedPlan;
    }
  }
}

/** Shows a run to its end. Then it says what to do next if the run did not finish, or asks about its plan. */
export async function follow(app: App, signal: AbortSignal, run: Run, plans: boolean): Promise<void> {
  const { ui, conversation } = app;
  const landmarks: RunEvent[] = [];
  app.running = { run, mode: plans ? "plan" : conversation.mode };
  try {
    for await (const event of run) {
      if (event.type === "run.started") conversation.session = event.session;
      if (event.type === "run.steered") ui.view.prompt(app.masked(event.text));
      // Whoever stops a command knows that it did not finish.
      if (isLandmark(event) && !(event.type === "call.settled" && wasStopped(event))) landmarks.push(event);
      conversation.meter.count(event);
      ui.view.show(await withEndOfOutput(app, event));
      ui.display.refresh();
    }
  } finally {
    app.running = undefined;
    ui.view.end();
  }
  const result = await run.result;
  ui.view.block();
  showLeftovers({ out: ui.screen, err: ui.screen }, result, landmarks);
  if (result.status === "cancelled") return ui.view.note("Interrupted. Say what to do instead, or /resume.", "yellow");
  if (result.error)
    ui.view.note(`${result.error.message} ${remedyFor(result, conversation.wired.settings, landmarks)}`, "red");
  if (!plans || result.status !== "done" || result.text.trim() === "")
    return ui.notify(result.status === "done" ? "Legato has finished" : "Legato has stopped");
  const next = await (await import("./plan.ts")).decideOnPlan(app, signal, result.text);
  if (next) await send(app, signal, next);
}

/** An event has only the start of a very long output, and it is the end that says why a command failed. */
async function withEndOfOutput({ conversation }: App, event: RunEvent): Promise<RunEvent> {
  if (event.type !== "call.settled" || !event.truncated || !isCommand(event)) return event;
  const [stored] = await conversation.detailsOf([event.call]);
  return { ...event, output: stored?.output ?? event.output };
}
