import type {
  AgentContext,
  ClientCapabilities,
  PermissionOption,
  RequestPermissionOutcome,
  RequestPermissionRequest,
  SessionUpdate,
  ToolCallUpdate,
} from "@agentclientprotocol/sdk";
import type { ElicitationAnswer, ElicitationRequest } from "../core/elicitation.ts";
import { editorQuestionOf } from "./elicitation.ts";

/** One session's line to the editor. */
export class Editor {
  constructor(
    private readonly client: AgentContext,
    readonly sessionId: string,
    private readonly capabilities: ClientCapabilities | undefined,
  ) {}

  /** The editor said that it can show a notice apart from the conversation. */
  get showsNotices(): boolean {
    return Boolean(this.capabilities?.session?.notices);
  }

  /** Gives nothing if the editor cannot show this kind of question. The caller checks the answer. */
  async elicit(request: ElicitationRequest): Promise<ElicitationAnswer | undefined> {
    if (!this.capabilities?.elicitation?.[request.mode]) return undefined;
    const waiting = { cancellationSignal: request.signal, stopWaitingOnCancel: true };
    const question = editorQuestionOf(request, this.sessionId);
    const { action, content } = (await this.client.request(
      "elicitation/create",
      question,
      waiting,
    )) as ElicitationAnswer;
    return { action, content: content ?? undefined };
  }

  /** Sending fails only once the editor has gone. That cancels the run, which must still reach its end. */
  send(update: SessionUpdate): Promise<void> {
    return this.client.notify("session/update", { sessionId: this.sessionId, update }).catch(() => {});
  }

  /** Does not wait for an editor that leaves the question open after `signal` has withdrawn it. */
  async ask(
    toolCall: ToolCallUpdate,
    options: PermissionOption[],
    signal: AbortSignal,
  ): Promise<RequestPermissionOutcome> {
    if (signal.aborted) return { outcome: "cancelled" };
    try {
      const question: RequestPermissionRequest = { sessionId: this.sessionId, toolCall, options };
      const waiting = { cancellationSignal: signal, stopWaitingOnCancel: true };
      const { outcome } = await this.client.request("session/request_permission", question, waiting);
      return outcome;
    } catch (error) {
      if (signal.aborted) return { outcome: "cancelled" };
      throw error;
    }
  }
}
