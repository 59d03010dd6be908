import { createHmac } from "node:crypto";
import { digest } from "../core/digest.ts";
import { messageOf } from "../core/errors.ts";
import { questionId } from "../core/journal/questions.ts";
import type { Approval } from "../core/policy.ts";
import type { SessionKey } from "../core/store.ts";
import { proxiedFetch } from "../system/http/undici.ts";
import type { Delivery } from "./control/outbox.ts";
import type { ServerNode } from "./node.ts";
import type { OpenCalls } from "./runs/job-progress.ts";

const TIMEOUT_MS = 4000;
/** After each attempt. The first is longer than an attempt may take, so that two are never under way at once. */
const RETRY_WAITS_MS = [5, 30, 120, 600, 3600, 10_800, 36_000].map((seconds) => seconds * 1000);

type Question = Pick<Approval, "id" | "call" | "tool" | "risk" | "rule" | "approvers" | "requestedAt" | "expiresAt">;

export async function announceQuestions(node: ServerNode, key: SessionKey, { questions }: OpenCalls) {
  for (const { owner, ...asked } of questions)
    await announceQuestion(node, key, { ...asked, id: questionId(asked) }, { ...owner, user: owner.principal.user });
}

/**
 * Says only that there is a question, and where. Whoever is told needs a key to read it. A question's body never
 * changes, so the outbox sends it once, however many runs or requests it outlasts.
 */
export async function announceQuestion(
  { control, directory }: ServerNode,
  { tenant, session }: SessionKey,
  { id: question, call, tool, risk, rule, approvers, requestedAt, expiresAt }: Question,
  { run, user }: { run?: number; user?: string },
) {
  if (!(await directory.get(tenant)).settings.webhook) return;
  const data = { tenant, session, run, call, question, tool, risk, rule, approvers, expiresAt, user };
  const body = JSON.stringify({ type: "approval.requested", timestamp: new Date(requestedAt).toISOString(), data });
  await control.outbox.add({ id: `msg_${digest(body).slice(0, 32)}`, tenant, body });
}

export async function deliverWebhooks(node: ServerNode): Promise<void> {
  const due = await node.control.outbox.claim("", (attempts) => RETRY_WAITS_MS[attempts]);
  await Promise.all(due.map((delivery) => deliver(node, delivery)));
}

async function deliver({ control, directory, metrics, log }: ServerNode, delivery: Delivery): Promise<void> {
  const { id, tenant, body, attempts } = delivery;
  try {
    const { settings, env } = await directory.get(tenant);
    const { webhook } = settings;
    if (webhook) {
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
