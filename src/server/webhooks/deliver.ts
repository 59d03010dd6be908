import { createHmac } from "node:crypto";
import { messageOf } from "../../core/errors.ts";
import { proxiedFetch } from "../../system/http/undici.ts";
import type { Delivery } from "../control/outbox.ts";
import type { ServerNode } from "../node.ts";
import type { Tenant } from "../tenants/tenant.ts";
import { collectWebhooks } from "./collect.ts";

const TIMEOUT_MS = 4000;
/** After each attempt. The first is longer than an attempt may take, so that two are never under way at once. */
const RETRY_WAITS_MS = [5, 30, 120, 600, 3600, 10_800, 36_000].map((seconds) => seconds * 1000);

/** Sends what is in the outbox. Each tenant's messages go out on their own, so a dead receiver delays nobody else's. */
export class WebhookSender {
  private readonly sending = new Map<string, Promise<void>>();

  constructor(
    private readonly node: ServerNode,
    private readonly stopping: AbortSignal,
  ) {}

  /** Starts on the tenants that have something due, and does not wait for them. */
  async start(): Promise<void> {
    for (const tenant of await this.node.control.outbox.tenantsDue()) {
      if (this.sending.has(tenant)) continue;
      // While the database is away or the tenant's settings cannot be used, its messages wait. Both are logged elsewhere.
      const sent = this.sendAll(tenant).catch(() => {});
      this.sending.set(
        tenant,
        sent.then(() => void this.sending.delete(tenant)),
      );
    }
  }

  /** Waits for the attempts under way, and leaves the latest events in the outbox for whichever node sends next. */
  async finish(): Promise<void> {
    // A failure loses nothing, since the journal keeps them.
    await Promise.all([...this.sending.values(), collectWebhooks(this.node).catch(() => {})]);
  }

  private async sendAll(name: string): Promise<void> {
    const { control, directory } = this.node;
    while (!this.stopping.aborted) {
      const tenant = await directory.get(name);
      const due = await control.outbox.claim(name, (attempts) => RETRY_WAITS_MS[attempts]);
      if (due.length === 0) return;
      await Promise.all(due.map((delivery) => deliver(this.node, tenant, delivery)));
    }
  }
}

async function deliver(
  { control, metrics, log }: ServerNode,
  { settings, env }: Tenant,
  delivery: Delivery,
): Promise<void> {
  const { id, tenant, body, attempts } = delivery;
  try {
    const { webhook } = settings;
    // The tenant may have stopped asking for this kind since it was stored.
    if (webhook?.events.includes(JSON.parse(body).type)) {
      const headers = {
        "content-type": "application/json",
        "user-agent": "legato",
        ...signed(id, body, webhook.secret),
      };
      const signal = AbortSignal.timeout(TIMEOUT_MS);
      const route = proxiedFetch(new URL(webhook.url), env);
      try {
        const response = await route.fetch(webhook.url, { method: "POST", headers, body, redirect: "manual", signal });
        await response.body?.cancel();
        if (!response.ok) throw new Error(`It answered ${response.status}.`);
      } finally {
        await route.close();
      }
      metrics.webhooks.inc({ outcome: "delivered" });
    }
    await control.outbox.delivered(delivery);
  } catch (error) {
    const isLast = RETRY_WAITS_MS[attempts] === undefined;
    metrics.webhooks.inc({ outcome: isLast ? "abandoned" : "failed" });
    const cause = messageOf((error as Error).cause ?? error);
    log(isLast ? "error" : "warn", "A webhook was not delivered.", { tenant, id, attempt: attempts + 1, cause });
  }
}

/** By the Standard Webhooks scheme, in which a secret that starts with `whsec_` is base64. */
function signed(id: string, body: string, secret: string): Record<string, string> {
  const timestamp = String(Math.floor(Date.now() / 1000));
  const key = secret.startsWith("whsec_") ? Buffer.from(secret.slice("whsec_".length), "base64") : secret;
  const signature = createHmac("sha256", key).update(`${id}.${timestamp}.${body}`).digest("base64");
  return { "webhook-id": id, "webhook-timestamp": timestamp, "webhook-signature": `v1,${signature}` };
}
