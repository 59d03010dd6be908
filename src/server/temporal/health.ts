import { type Address, listen } from "../listen.ts";
import type { ServerNode } from "../node.ts";
import { REFUSALS } from "../refusal.ts";

/** A worker's `/healthz` and `/metrics`. It is healthy while it takes runs and the database answers. */
export async function serveHealth({ control, metrics }: ServerNode, address: Address, isTakingRuns: () => boolean) {
  const refuse = (code: keyof typeof REFUSALS, message: string) =>
    Response.json({ error: { code, message } }, { status: REFUSALS[code] });
  return listen(address, async (request) => {
    const { pathname } = new URL(request.url);
    const { registry } = metrics;
    if (pathname === "/metrics")
      return new Response(await registry.metrics(), { headers: { "content-type": registry.contentType } });
    if (pathname !== "/healthz") return refuse("not-found", "A worker serves only /healthz and /metrics.");
    if (!isTakingRuns()) return refuse("unavailable", "The worker is starting or stopping.");
    return control.tenants.find("").then(
      () => Response.json({ ok: true }),
      () => refuse("unavailable", "The database is away."),
    );
  });
}
