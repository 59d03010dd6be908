import { type Context, Hono, type MiddlewareHandler } from "hono";
import { secureHeaders } from "hono/secure-headers";
import { messageOf } from "../../core/errors.ts";
import { CALLBACKS_PATH } from "../callbacks.ts";
import { REDIRECT_PATH } from "../connections/accounts.ts";
import type { Gateways } from "../gateways.ts";
import { type Caller, principalOf } from "../identity/caller.ts";
import type { ServerNode } from "../node.ts";
import type { Readiness } from "../readiness.ts";
import { REFUSALS, Refusal } from "../refusal.ts";
import { connectionCallback } from "../routes/connections.ts";
import { ROUTES } from "../routes/index.ts";
import { receiveCallback } from "../routes/jobs.ts";
import type { RunQueue } from "../runs/queue.ts";
import { consoleFiles } from "./console.ts";
import { crossOrigin } from "./cors.ts";
import { Door } from "./door.ts";
import { bodyOf, checked, refusalOf } from "./input.ts";
import { asProtocolError, mcpRoute } from "./mcp.ts";
import { openApiDocument } from "./openapi.ts";
import type { Call, Route } from "./route.ts";
import { mcpResourceMetadata, signInRoutes } from "./sign-in.ts";
import { ReportTurns } from "./turns.ts";

interface Env {
  Variables: { caller?: Caller; route?: string };
}

const CONTENT_POLICY = {
  defaultSrc: ["'self'"],
  imgSrc: ["'self'", "data:"],
  baseUri: ["'none'"],
  formAction: ["'none'"],
  frameAncestors: ["'none'"],
};

/** `stopping` aborts when the server begins to shut down, and `stopped` when its runs have ended. */
export function createApp(
  node: ServerNode,
  { queue, gateways, readiness }: { queue: RunQueue; gateways: Gateways; readiness: Readiness },
  life: { stopping: AbortSignal; stopped: AbortSignal },
): Hono<Env> {
  const { control, metrics, log } = node;
  const door = new Door(node);
  const reports = new ReportTurns();
  const app = new Hono<Env>();

  async function authenticate(c: Context<Env>): Promise<Caller> {
    const caller = await door.authenticate(c.req.raw);
    c.set("caller", caller);
    return caller;
  }

  /** The same checks in the same order for every route: caller, rate, role, input. */
  async function serve(route: Route, c: Context<Env>): Promise<Response> {
    c.set("route", route.path);
    const caller = await authenticate(c);
    const { tenant, openStream } = await door.admit(caller, route);
    if (life.stopping.aborted && route.method !== "GET")
      throw new Refusal("unavailable", "The server is stopping. Try again shortly.", 2);

    const call: Call<unknown, unknown> = {
      ...node,
      ...{ queue, gateways, caller, tenant, openStream, params: c.req.param() },
      principal: principalOf(caller),
      query: route.query && checked(route.query, c.req.query(), "query"),
      body: route.body && checked(route.body, await bodyOf(c.req.raw, route.mostValues), "body"),
      header: (name) => c.req.header(name),
      get signal() {
        return AbortSignal.any([c.req.raw.signal, life.stopped]);
      },
    };
    async function respond(): Promise<Response> {
      const result = await route.handle(call);
      return result instanceof Response ? result : c.json(result, route.status ?? 200, { "cache-control": "no-store" });
    }
    const answer = await (route.isReport ? reports.answer(caller, c.req.raw.signal, respond) : respond());
    if (c.req.method !== "HEAD") return answer;
    // Hono would drop the body, and leave what feeds it open.
    await answer.body?.cancel();
    return new Response(null, answer);
  }

  app.use(secureHeaders({ contentSecurityPolicy: CONTENT_POLICY, strictTransportSecurity: false }));
  const observe: MiddlewareHandler<Env> = async (c, next) => {
    const startedAt = performance.now();
    await next();
    const ms = performance.now() - startedAt;
    const [{ method }, { status }, route = "unknown", caller] = [c.req, c.res, c.get("route"), c.get("caller")];
    metrics.requests.observe({ method, route, status }, ms / 1000);
    const who = { tenant: caller?.tenant, user: caller?.user, key: caller?.key?.id };
    log(status >= 500 ? "error" : "info", "A request was answered.", {
      method,
      path: c.req.path
        .slice(0, 300)
        .replace(/lgt_\w+/g, "lgt_…")
        .replace(/lgcb_.*/, "lgcb_…"),
      status,
      ms: Math.round(ms),
      ...who,
    });
  };
  for (const path of ["/v1/*", "/mcp", "/.well-known/*"]) app.use(path, crossOrigin(node.signIns));
  app.route("/sign-in", signInRoutes(node));
  app.get("/.well-known/oauth-protected-resource/mcp", mcpResourceMetadata(node));
  app.get(`${REDIRECT_PATH}/:server`, connectionCallback);
  app.use("/v1/*", observe);
  app.all("/mcp", observe, (c) => serve(mcpRoute(gateways, c.req.raw) as Route, c).catch(asProtocolError));

  app.on(["POST", "PUT"], `${CALLBACKS_PATH}/:token`, (c) => {
    c.set("route", "/callbacks/{token}");
    return receiveCallback(node, queue, c.req.raw);
  });

  const pathOf = ({ path }: Route) => `/v1${path.replace(/\{(\w+)\}/g, ":$1")}`;
  for (const route of ROUTES) app.on(route.method, pathOf(route), (c) => serve(route, c));
  for (const route of ROUTES) {
    app.all(pathOf(route), async (c) => {
      await authenticate(c);
      const allowed = ROUTES.flatMap(({ path, method }) => (path === route.path ? method : [])).join(", ");
      c.header("allow", allowed);
      throw new Refusal("method-not-allowed", `This route takes ${allowed}.`);
    });
  }
  app.all("/v1/*", async (c) => {
    await authenticate(c);
    return c.notFound();
  });

  app.get("/healthz", async (c) => {
    if (life.stopping.aborted) throw new Refusal("unavailable", "The server is stopping.");
    await control.tenants.find("");
    return c.json({ ok: true });
  });
  app.get("/livez", (c) => c.json({ ok: true }));
  app.get("/readyz", (c) => {
    if (life.stopping.aborted) throw new Refusal("unavailable", "The server is stopping.");
    return readiness.answer(new URL(c.req.url));
  });
  app.get("/metrics", async (c) =>
    c.text(await metrics.registry.metrics(), 200, { "content-type": metrics.registry.contentType }),
  );
  let description: object | undefined;
  app.get("/openapi.json", (c) => {
    description ??= openApiDocument(ROUTES);
    return c.json(description);
  });
  app.get("/*", consoleFiles());

  const refuse = (c: Context<Env>, { code, message, retryAfterSeconds }: Refusal) => {
    if (retryAfterSeconds) c.header("retry-after", String(retryAfterSeconds));
    if (code === "unauthorized") c.header("www-authenticate", "Bearer");
    return c.json({ error: { code, message } }, REFUSALS[code]);
  };
  app.notFound((c) => refuse(c, new Refusal("not-found", "There is no such route. /openapi.json lists them.")));
  app.onError((error, c) => {
    const refusal = refusalOf(error);
    if (refusal !== error && REFUSALS[refusal.code] >= 500)
      log("error", "A request failed.", { cause: refusal.code === "internal" ? error.stack : messageOf(error) });
    return refuse(c, refusal);
  });
  return app;
}
