import { type Address, listen } from "../listen.ts";
import type { ServerNode } from "../node.ts";
import type { Readiness } from "../readiness.ts";
import { REFUSALS } from "../refusal.ts";

/** A worker's probes and metrics. It is healthy while it takes runs and the database answers. */
export async function serveHealth(
  { control, metrics, readiness }: ServerNode & { readiness: Readiness },
  address: Address,
  isTakingRuns: () => boolean,
) {
  const refuse = (code: keyof typeof REFUSALS, message: string) =>
    Response.json({ error: { code, message } }, { status: REFUSALS[code] });
  return listen(address, async (request) => {
    const url = new URL(request.url);
    const { pathname } = url;
    const { registry } = metrics;
    if (pathname === "/metrics")
      return new Response(await registry.metrics(), { headers: { "content-type": registry.contentType } });
    if (pathname === "/livez") return Response.json({ ok: true });
    if (pathname !== "/healthz" && pathname !== "/readyz")
      return refuse("not-found", "A worker serves only /livez, /healthz, /readyz and /metrics.");
    if (!isTakingRuns()) return refuse("unavailable", "The worker is starting or stopping.");
    const answer =
      pathname === "/readyz" ? readiness.answer(url) : control.tenants.find("").then(() => Response.json({ ok: true }));
    return answer.catch(() => refuse("unavailable", "The database is away."));
  });
}
