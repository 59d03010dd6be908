import type { ServerContext } from "@modelcontextprotocol/server";
import type { Amount } from "../core/tool.ts";
import { gatewayWords } from "../core/wording/gateway.ts";

const HEARTBEAT_MS = 5000;

/** One request's progress notifications: the tool's own, and a heartbeat that keeps the client from giving up. */
export class Progress {
  private last?: number;
  /** Progress must rise, so the tool's own numbers go on top of the heartbeats that came first. */
  private offset?: number;
  private message = gatewayWords.running;
  private readonly timer?: NodeJS.Timeout;

  constructor(private readonly request: Pick<ServerContext["mcpReq"], "_meta" | "notify">) {
    if (request._meta?.progressToken !== undefined)
      this.timer = setInterval(() => this.offset === undefined && this.report(this.message), HEARTBEAT_MS);
  }

  report(message: string, { progress, total }: Partial<Amount> = {}): void {
    const progressToken = this.request._meta?.progressToken;
    if (progressToken === undefined) return;
    const next = (this.last ?? 0) + 1;
    if (progress !== undefined) this.offset ??= this.last === undefined ? 0 : next;
    const value = progress === undefined ? next : progress + (this.offset ?? 0);
    if (value <= (this.last ?? -Infinity)) return;
    [this.last, this.message] = [value, message];
    const params = { progressToken, message, progress: value, ...(total && { total: total + (this.offset ?? 0) }) };
    // A client that has gone is noticed through the request's signal.
    this.request.notify({ method: "notifications/progress", params }).catch(() => {});
  }

  stop(): void {
    clearInterval(this.timer);
  }
}
