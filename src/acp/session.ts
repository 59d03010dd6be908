import { randomUUID } from "node:crypto";
import { type ContentBlock, RequestError, type SessionModeState, type StopReason } from "@agentclientprotocol/sdk";
import type { Elicitor } from "../core/elicitation.ts";
import { LegatoError } from "../core/errors.ts";
import type { RunResult } from "../core/journal/events.ts";
import type { ApprovalAnswer, ApprovalRequest } from "../core/policy.ts";
import { terminalWords } from "../core/wording/terminal.ts";
import type { Mode } from "../policy/modes.ts";
import type { WiredRuntime } from "../runtime.ts";
import { argumentsIn, usageOf } from "../tools/prompts.ts";
import type { Backend, EditorServers, Setup } from "./backend.ts";
import { toolCallId } from "./calls.ts";
import { textContent } from "./content.ts";
import type { Editor } from "./editor.ts";
import { remarksOn, stopReasonOf } from "./endings.ts";
import type { Folder } from "./folder.ts";
import { type EditorMode, modeState, waysToAccept } from "./modes.ts";
import { choicesFor, questionOf } from "./permissions.ts";
import { type Prompt, promptOf } from "./prompt.ts";
import { SessionView } from "./view.ts";

/** One conversation in the editor. It has a runtime of its own, so every question from there, a sub-agent's too, is its own. */
export class EditorSession {
  readonly view: SessionView;
  private mode: EditorMode;
  private wired: { runtime: WiredRuntime; mode: Mode };
  private offeredPrompts = "[]";
  private turn?: { controller: AbortController; over: Promise<unknown> };

  constructor(
    private readonly backend: Backend,
    private readonly setup: Setup,
    private readonly servers: EditorServers,
    private readonly editor: Editor,
    readonly folder: Folder,
  ) {
    this.view = new SessionView(editor, backend.store, folder);
    this.mode = setup.mode;
    this.wired = this.wire(setup.mode);
  }

  get modes(): SessionModeState {
    return modeState(this.mode, this.offeredModes);
  }

  /** A run keeps the mode that it began in. */
  setMode(id: string): void {
    const mode = this.offeredModes.find((offered) => offered === id);
    if (!mode) throw new LegatoError("usage", `The mode must be one of ${this.offeredModes.join(", ")}, not ${id}.`);
    this.mode = mode;
    if (this.turn) this.view.notice(`The mode will be ${mode} from your next message. Stop this run to change it now.`);
  }

  checkIdle(): void {
    if (this.turn) throw RequestError.invalidRequest(undefined, "this session is still working. Wait, or cancel it");
  }

  async prompt(blocks: ContentBlock[], requestSignal: AbortSignal): Promise<StopReason> {
    this.checkIdle();
    const prompt = promptOf(blocks, this.folder);
    const controller = new AbortController();
    const signal = AbortSignal.any([controller.signal, requestSignal]);
    const ending = this.takeTurn(prompt, signal);
    this.turn = { controller, over: ending.catch(() => {}) };
    try {
      return await ending;
    } catch (error) {
      // The protocol wants this answer to a cancel, whatever broke off because of it.
      if (signal.aborted) return "cancelled";
      throw error;
    } finally {
      await this.view.flushed();
      this.turn = undefined;
    }
  }

  cancel(): void {
    this.turn?.controller.abort();
  }

  async close(): Promise<void> {
    this.cancel();
    await this.turn?.over;
    await this.wired.runtime.close();
  }

  private get offeredModes(): EditorMode[] {
    return ["plan", ...this.setup.modes];
  }

  private wire(mode: Mode) {
    const elicit: Elicitor = (request) => this.afterEvents().then(() => this.editor.elicit(request));
    return { mode, runtime: this.setup.wire(mode, this.servers, (request) => this.approve(request), elicit) };
  }

  private async takeTurn(prompt: Prompt, signal: AbortSignal): Promise<StopReason> {
    const { mode, view } = this;
    view.startTurn();
    // A source that cannot be listed fails the run too, which says why.
    this.offerPrompts().catch(() => {});
    // Until its request is answered, an editor does not know the session that a warning would belong to.
    for (const warning of this.setup.warnings.splice(0)) view.notice(warning);
    let result = await this.run(await this.withServerPrompt(prompt, signal), mode, signal);
    if (mode === "plan" && result.status === "done") {
      const next = await this.offerPlan(signal);
      if (next) result = await this.run({ text: terminalWords.planAccepted, attachments: [] }, next, signal);
    }
    if (signal.aborted) return "cancelled";
    const stopReason = stopReasonOf(result);
    for (const remark of remarksOn(result)) view.notice(remark);
    return stopReason;
  }

  /** A message that names an MCP server's prompt as a command stands for that prompt. */
  private async withServerPrompt(given: Prompt, abortSignal: AbortSignal): Promise<Prompt> {
    const [, name, typed = ""] = /^\/([^\s/]+:\S+)(.*)$/s.exec(given.text) ?? [];
    const { prompts } = this.wired.runtime;
    const found = name && (await prompts.list({ abortSignal })).find((prompt) => prompt.name === name);
    if (!found) return given;
    const { prompt, attachments } = await prompts.get(name, argumentsIn(found, typed), { abortSignal });
    return { text: prompt, attachments: [...given.attachments, ...attachments] };
  }

  /** Tells the editor of the servers' prompts. That waits for the first turn, which is when the servers start. */
  private async offerPrompts(): Promise<void> {
    const availableCommands = (await this.wired.runtime.prompts.list()).map((prompt) => ({
      name: prompt.name,
      description: prompt.description,
      ...(prompt.arguments.length > 0 && { input: { hint: usageOf(prompt) } }),
    }));
    if (JSON.stringify(availableCommands) === this.offeredPrompts) return;
    this.offeredPrompts = JSON.stringify(availableCommands);
    this.view.post({ sessionUpdate: "available_commands_update", availableCommands });
  }

  private async run({ text, attachments }: Prompt, mode: EditorMode, abortSignal: AbortSignal): Promise<RunResult> {
    // A read-only runtime has set up its sandbox with no network, which a looser run cannot change.
    if (this.wired.mode === "read-only" && mode !== "read-only" && mode !== "plan") {
      const { runtime } = this.wired;
      this.wired = this.wire(mode);
      await runtime.close();
    }
    const run = this.wired.runtime.run(text, {
      ...(mode === "plan" ? { plan: true } : { mode }),
      session: this.editor.sessionId,
      principal: this.backend.principal,
      attachments,
      abortSignal,
    });
    let waiting: string[] | undefined;
    try {
      for await (const event of run) {
        this.view.show(event);
        if (event.type === "run.ended") waiting = event.waiting;
      }
    } finally {
      this.view.endCalls(waiting);
    }
    return run.result;
  }

  /** Gives the mode in which to carry the plan out, if the user wants that. */
  private async offerPlan(signal: AbortSignal): Promise<Mode | undefined> {
    const { editor, view } = this;
    const ways = waysToAccept(this.setup.modes);
    if (ways.length === 0 || signal.aborted) return undefined;
    const id = toolCallId(editor.sessionId, randomUUID());
    const call = { toolCallId: id, title: "Carry out this plan?", kind: "switch_mode", status: "pending" } as const;
    view.post({ sessionUpdate: "tool_call", ...call });
    await view.flushed();

    let accepted: Mode | undefined;
    try {
      const keepPlanning = { optionId: "plan", name: "No, keep planning", kind: "reject_once" } as const;
      const reply = await editor.ask(call, [...ways, keepPlanning], signal);
      if (reply.outcome === "cancelled") this.cancel();
      else accepted = ways.find(({ optionId }) => optionId === reply.optionId)?.optionId;
    } finally {
      const content = [textContent(accepted ? `Accepted, in ${accepted} mode.` : "Not accepted.")];
      view.post({
        sessionUpdate: "tool_call_update",
        toolCallId: id,
        status: accepted ? "completed" : "failed",
        content,
      });
    }
    if (!accepted) return undefined;
    this.mode = accepted;
    view.post({ sessionUpdate: "current_mode_update", currentModeId: accepted });
    return accepted;
  }

  /** Events from before a question are still on their way to the editor. */
  private async afterEvents(): Promise<void> {
    await new Promise(setImmediate);
    await this.view.flushed();
  }

  private async approve(request: ApprovalRequest): Promise<ApprovalAnswer> {
    await this.afterEvents();
    const choices = choicesFor(request);
    const options = choices.map(({ answer, ...option }) => option);
    const reply = await this.editor.ask(questionOf(request, this.folder), options, request.signal);
    if (reply.outcome === "selected")
      return choices.find(({ optionId }) => optionId === reply.optionId)?.answer ?? false;
    // Unless the question was ours to withdraw, this is the editor's word that the user has stopped the turn.
    if (!request.signal.aborted) this.cancel();
    return false;
  }
}
