import { type CustomCommand, findCommands, promptOf } from "../../guidance/commands.ts";
import type { App } from "./app.ts";
import { BUILT_IN_NAMES, type SlashCommand } from "./commands.ts";
import { send } from "./runs.ts";

/** The user's and the project's commands and skills, as they are on disk now. */
export function customCommands({ ui, conversation, isHidden }: App): SlashCommand[] {
  const search = { env: ui.host.env, workspace: conversation.root, hides: isHidden, reserved: BUILT_IN_NAMES };
  const { commands, warnings } = findCommands(search);
  for (const warning of warnings) conversation.warnOnce(warning);
  return commands.map((command) => ({
    name: command.name,
    about: command.description,
    takes: command.argumentHint ?? "",
    run: (app, signal, argument) => start(app, signal, command, argument),
  }));
}

function start(app: App, signal: AbortSignal, command: CustomCommand, argument: string): Promise<void> {
  if (/(^|\s)!`/.test(command.body))
    app.ui.view.note("Its !`…` snippets are sent as text. Legato runs no command from such a file.", "dim");
  return send(app, signal, promptOf(command, argument), `/${command.name} ${argument}`.trimEnd());
}
