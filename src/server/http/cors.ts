import type { MiddlewareHandler } from "hono";
import type { Caller } from "../identity/caller.ts";
import type { SignIns } from "../identity/sign-ins.ts";

const PREFLIGHT_KEPT_SECONDS = 600;

/**
 * Lets the pages of a tenant's `allowedOrigins` call the API. A preflight and a 401 belong to no tenant, so for those it
 * is enough that any lists the origin. Cookies are never allowed, since nothing here reads one.
 */
export function crossOrigin(signIns: SignIns): MiddlewareHandler<{ Variables: { caller?: Caller } }> {
  return async (c, next) => {
    const origin = c.req.header("origin");
    if (!origin || c.req.header("sec-fetch-site") === "same-origin") return next();
    const isListed = async () =>
      (await signIns.where(({ allowedOrigins }) => allowedOrigins.includes(origin))).length > 0;
    if (c.req.method === "OPTIONS" && (await isListed())) {
      return c.body(null, 204, {
        "access-control-allow-origin": origin,
        "access-control-allow-methods": "GET, POST, DELETE",
        "access-control-allow-headers": c.req.header("access-control-request-headers") ?? "",
        "access-control-max-age": String(PREFLIGHT_KEPT_SECONDS),
        vary: "Origin, Access-Control-Request-Headers",
      });
    }

    await next();
    const tenant = c.get("caller")?.tenant;
    const isAllowed = tenant
      ? signIns.of(tenant).then(({ allowedOrigins }) => allowedOrigins.includes(origin))
      : isListed();
    c.header("vary", "Origin", { append: true });
    // The request has had its effect, so its answer goes out even if the database has just gone.
    if (!(await isAllowed.catch(() => false))) return;
    c.header("access-control-allow-origin", origin);
    c.header("access-control-expose-headers", "*");
  };
}
