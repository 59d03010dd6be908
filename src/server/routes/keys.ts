import * as v from "valibot";
import { MOST_ROLES, roleProblem } from "../../core/roles.ts";
import { route } from "../http/route.ts";
import { authorOf } from "../identity/caller.ts";
import { Refusal } from "../refusal.ts";
import { revokeKey } from "../revocation.ts";
import { described, userName } from "./fields.ts";

const MOST_KEYS = 10_000;

const roleName = v.pipe(
  v.string(),
  v.check(
    (name) => roleProblem(name) === undefined,
    ({ input }) => `It ${roleProblem(input)}`,
  ),
);

export const keyRoutes = [
  route({
    name: "listKeys",
    method: "GET",
    path: "/keys",
    summary: "List the tenant's keys",
    roles: [],
    returns: "Keys",
    isUrgent: true,
    handle: async ({ control, tenant }) => ({ keys: await control.keys.list(tenant.name) }),
  }),
  route({
    name: "createKey",
    method: "POST",
    path: "/keys",
    summary: "Make a key. Its secret is given only here",
    roles: [],
    body: v.strictObject({
      user: userName,
      roles: v.pipe(v.array(roleName), v.minLength(1, "Give at least one role"), v.maxLength(MOST_ROLES)),
      service: described(v.boolean(), "It may act for any end user, and give them its own roles."),
    }),
    returns: "NewKey",
    status: 201,
    async handle({ control, tenant, body, caller: admin, log }) {
      if ((await control.keys.list(tenant.name)).filter(({ revokedAt }) => revokedAt === undefined).length >= MOST_KEYS)
        throw new Refusal("conflict", `This tenant has ${MOST_KEYS} keys, which is the limit. Revoke some.`);
      const made = await control.keys.create({ tenant: tenant.name, ...body }, authorOf(admin));
      log("info", "A key was made.", {
        tenant: tenant.name,
        by: admin.user,
        key: made.id,
        user: made.user,
        roles: made.roles,
      });
      return made;
    },
  }),
  route({
    name: "revokeKey",
    method: "DELETE",
    path: "/keys/{key}",
    summary: "Revoke a key, and cancel the runs that it started",
    roles: [],
    returns: "Key",
    isUrgent: true,
    async handle({ control, queue, tenant, params, caller: admin, log }) {
      const key = await control.keys.find(params.key ?? "");
      if (key?.tenant !== tenant.name) throw new Refusal("not-found", "There is no such key.");
      const { revoked, cancelled } = await revokeKey(control, key, authorOf(admin), (entry, message) =>
        queue.post(entry, message),
      );
      log("info", "A key was revoked.", { tenant: tenant.name, by: admin.user, key: key.id, cancelled });
      return revoked;
    },
  }),
];
