import { LegatoError } from "../../core/errors.ts";
import { sessionCallResult } from "../../core/session/call-result.ts";
import { oneLine } from "../../core/text.ts";
import { terminalWords } from "../../core/wording/terminal.ts";
import { newSessionId } from "../../runtime/sessions.ts";
import { maxTimeoutMs } from "../../tools/command/run-command.ts";
import type { Attachment } from "../../workspace/attachments.ts";
import { localUser } from "../place.ts";
import type { App } from "./app.ts";
import { type Conversation, OWN_COMMANDS } from "./conversation.ts";

/** The user is watching, and Esc stops it. */
const TIMEOUT_MS = maxTimeoutMs;
const SHOWN_LINES = 40;
/** Stands for the call on the screen, since it has no id until it is recorded. */
const LIVE_LINE = "own";

/** `!command`: the user's own command, as a call of the session. A last `&` makes it a background job. */
export async function runOwnCommand(app: App, abortSignal: AbortSignal, typed: string): Promise<void> {
  const { ui, conversation } = app;
  const command = typed.replace(/(?<![&\\])&$/, "").trim();
  if (command === "") throw new LegatoError("usage", "Put a command after the !, as in !git status.");
  const args = command === typed ? { command, timeout_ms: TIMEOUT_MS } : { command, background: true };
  await conversation.choicesForRun();
  conversation.session ??= newSessionId();
  const { session, wired } = conversation;

  const [tool, target] = ["run_command", app.masked(command)];
  app.isOwnCommand = true;
  try {
    const onTail = (tail: string) => ui.view.show({ type: "call.output", call: LIVE_LINE, tail });
    ui.view.show({ type: "call.opened", call: LIVE_LINE, tool });
    ui.view.show({
      type: "call.received",
      call: LIVE_LINE,
      tool,
      args: { command: target },
      origin: "agent",
      arrival: "whole",
    });
    ui.view.activity = "Running your command";
    const request = { tool, args, origin: "agent", agent: OWN_COMMANDS, onTail } as const;
    const { call, outcome, output } = await wired.runtime.calls
      .submit(session, { principal: localUser(), abortSignal }, request, sessionCallResult)
      .finally(() => ui.view.end());
    if (outcome === "pending")
      return ui.view.note(`${call} has not run: it waits for approval. See \`legato approvals\`.`, "yellow");
    const [stored] = await conversation.detailsOf([call]);
    const summary = stored?.summary ?? "";
    const isJob = outcome === "ok" && "background" in args;
    ui.view.settled({ ...stored, outcome, tool, target, summary, output }, isJob ? 0 : SHOWN_LINES);
  } finally {
    app.isOwnCommand = false;
  }
}

/** The commands that the user has run since the last message. They are read from the journal, so they outlast a restart. */
export async function unseenCommands(conversation: Conversation): Promise<Attachment[]> {
  const stored = await conversation.detailsOf(conversation.ownCommands);
  return stored.flatMap(({ target, output, undone }) =>
    output && !undone ? { name: terminalWords.ownCommand(oneLine(target ?? "", 200)), text: output } : [],
  );
}
