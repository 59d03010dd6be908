import * as v from "valibot";
import type { Stop } from "../control/tenants.ts";
import { route } from "../http/route.ts";
import { authorOf, isCustomer } from "../identity/caller.ts";
import { Refusal } from "../refusal.ts";
import { checkStopName } from "../stop-names.ts";
import { applyStop } from "../stops.ts";
import { TOOL_PATTERN, TOOL_PATTERN_RULE } from "../tenants/names.ts";
import { described, text } from "./fields.ts";

const MOST_STOPS = 1000;

const tool = described(
  v.pipe(v.string(), v.regex(TOOL_PATTERN, `It must be ${TOOL_PATTERN_RULE}`)),
  "Without it, the whole tenant.",
);

export const stopRoutes = [
  route({
    name: "listStops",
    method: "GET",
    path: "/stops",
    summary: "List what has been stopped",
    returns: "Stops",
    isUrgent: true,
    handle: async ({ control, tenant, caller }) => ({
      stops: isCustomer(caller) ? [] : await control.tenants.stops(tenant.name),
    }),
  }),
  route({
    name: "stop",
    method: "POST",
    path: "/stops",
    summary: "Stop a tool, or the whole tenant, whose runs are then cancelled",
    roles: [],
    body: v.pipe(
      v.strictObject({
        tool,
        tenant: described(v.literal(true), "Stop the whole tenant."),
        reason: v.optional(text(500)),
      }),
      v.check(
        (body) => (body.tool === undefined) !== (body.tenant === undefined),
        'Give either tool, or "tenant": true',
      ),
    ),
    returns: "Stops",
    isUrgent: true,
    async handle({ control, queue, store, tenant, caller, body: { tool, reason }, log }) {
      if (tool !== undefined) await checkStopName(store, tenant.name, tool, await tenant.tools.names());
      if (tool !== undefined && (await control.tenants.stops(tenant.name)).length >= MOST_STOPS)
        throw new Refusal("conflict", `This tenant has ${MOST_STOPS} stops, which is the limit. Use a pattern.`);
      const stop = { tool, reason, ...authorOf(caller), at: Date.now() };
      const cancelled = await applyStop(control, tenant.name, stop, (entry, message) => queue.post(entry, message));
      log("warn", "A stop was made.", { tenant: tenant.name, tool, by: caller.user, cancelled });
      return { stops: await control.tenants.stops(tenant.name) };
    },
  }),
  route({
    name: "liftStop",
    method: "DELETE",
    path: "/stops",
    summary: "Lift a stop",
    roles: [],
    query: v.strictObject({
      tool,
      id: described(text(64), "The id of the stop that was seen. Without it, only the caller's own stop is lifted."),
    }),
    returns: "Stops",
    isUrgent: true,
    async handle({ control, tenant, caller, query, log }) {
      const onTool = (await control.tenants.stops(tenant.name)).filter((stop) => stop.tool === query.tool);
      const isMeant = ({ id, by, byOperator }: Stop) =>
        query.id === undefined ? by === caller.user && !byOperator : id === query.id;
      const stop = onTool.find(isMeant) ?? onTool[0];
      if (!stop) throw new Refusal("not-found", "There is no such stop. It may have been lifted already.");
      if (stop.byOperator)
        throw new Refusal("forbidden", "The server's operator made this stop, and only they can lift it.");
      if (!isMeant(stop))
        throw new Refusal(
          "conflict",
          `Nothing was lifted. The stop that stands is ${stop.by}'s, with the id ${stop.id}.`,
        );
      if (!(await control.tenants.lift(tenant.name, ({ id }) => id === stop.id, authorOf(caller))))
        throw new Refusal("conflict", "Nothing was lifted, since that stop has just been lifted or made again.");
      log("warn", "A stop was lifted.", { tenant: tenant.name, tool: query.tool, by: caller.user });
      return { stops: await control.tenants.stops(tenant.name) };
    },
  }),
];
