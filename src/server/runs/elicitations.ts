import type { ElicitationAnswer, Elicitor } from "../../core/elicitation.ts";
import type { Facts } from "../../core/journal/records.ts";
import type { SessionKey } from "../../core/store.ts";
import type { InboxMessage } from "../control/queue-entry.ts";
import type { ServerNode } from "../node.ts";

type Question = { call: string; number: number };

const nameOf = ({ call, number }: Question) => `${call} ${number}`;

/**
 * The questions that MCP servers have asked during one attempt. A call is open while it waits, so its run cannot park.
 * Any node finds the question in the journal, and the answer comes back through the run's inbox.
 */
export class OpenElicitations {
  private readonly waiting = new Map<string, (answer: ElicitationAnswer | undefined) => void>();
  private readonly taken = new Map<string, InboxMessage>();

  constructor(
    private readonly node: ServerNode,
    private readonly session: SessionKey,
    private readonly suspend: AbortSignal,
  ) {}

  readonly ask: Elicitor = async (request) => {
    const answer = new Promise<ElicitationAnswer | undefined>((resolve) => this.waiting.set(nameOf(request), resolve));
    // A process that is stopping waits for its calls, and must not wait for a person too.
    const giveUp = () => this.waiting.get(nameOf(request))?.(undefined);
    this.suspend.addEventListener("abort", giveUp, { signal: request.signal });
    try {
      return this.suspend.aborted || (await this.isChat()) ? undefined : await answer;
    } finally {
      this.suspend.removeEventListener("abort", giveUp);
    }
  };

  /** False if its question has yet to be asked here. Of two answers, the first counts. */
  take(message: InboxMessage & { kind: "elicitation" }): boolean {
    this.waiting.get(nameOf(message))?.(message.answer);
    if (!this.taken.has(nameOf(message))) this.taken.set(nameOf(message), message);
    return this.waiting.has(nameOf(message));
  }

  /** Takes an answer out of the inbox, now that it is recorded. If that fails, the driver does it after the attempt. */
  async clear(question: Question): Promise<void> {
    const message = this.taken.get(nameOf(question));
    if (message) await this.node.control.runQueue.handled(this.session, message).catch(() => {});
  }

  /** A chat's protocols have no form to show, so its user would only see the run stand still. */
  private async isChat(): Promise<boolean> {
    const started = await this.node.store.lastRecord(this.session, ["run.started"]);
    return (started?.facts as Facts<"run.started"> | undefined)?.messageId !== undefined;
  }
}
