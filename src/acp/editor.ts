import type {
  AgentContext,
  PermissionOption,
  RequestPermissionOutcome,
  RequestPermissionRequest,
  SessionUpdate,
  ToolCallUpdate,
} from "@agentclientprotocol/sdk";

/** One session's line to the editor. */
export class Editor {
  constructor(
    private readonly client: AgentContext,
    readonly sessionId: string,
    /** The editor said that it can show a notice apart from the conversation. */
    readonly showsNotices: boolean,
  ) {}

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
