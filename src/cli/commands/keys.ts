import { LegatoError } from "../../core/errors.ts";
import { isBuiltInRole, MOST_ROLES, roleProblem } from "../../core/roles.ts";
import { oneLine, plural } from "../../core/text.ts";
import { revokeKey } from "../../server/revocation.ts";
import { checkName } from "../../server/tenants/names.ts";
import { type Host, screensOf } from "../host.ts";
import type { StoreFlags } from "../place.ts";
import { operator, withControl } from "../server-storage.ts";
import { tenantNamed } from "./tenants.ts";

export function list(host: Host, flags: StoreFlags): Promise<number> {
  const { out, err } = screensOf(host);
  return withControl(host, flags, async (control) => {
    if (flags.tenant !== undefined) await tenantNamed(control, flags.tenant);
    const keys = await control.keys.list(flags.tenant);
    const day = (time?: number) => (time === undefined ? "-" : new Date(time).toISOString().slice(0, 10));
    const rows = keys.map((key) => [
      key.id,
      key.tenant,
      key.user,
      key.service ? `service: ${key.roles.join()}` : key.roles.join(),
      day(key.createdAt),
      day(key.revokedAt),
    ]);
    if (flags.json) out.json({ keys });
    else if (keys.length === 0) err.line("There are no keys. `legato keys create` makes one.");
    else out.table([["ID", "TENANT", "USER", "ROLES", "CREATED", "REVOKED"], ...rows]);
    return 0;
  });
}

export function create(
  host: Host,
  flags: StoreFlags & { tenant: string; user: string; role?: string[]; service?: boolean },
): Promise<number> {
  const { out, err } = screensOf(host);
  const roles = (flags.role ?? ["member"]).flatMap((names) => names.split(",")).map(roleNamed);
  if (roles.length > MOST_ROLES) throw new LegatoError("usage", `A key can have up to ${MOST_ROLES} roles.`);
  const user = checkName(flags.user, "user");
  return withControl(host, flags, async (control) => {
    const { tenant } = await tenantNamed(control, flags.tenant);
    const made = await control.keys.create({ tenant, user, roles, service: flags.service }, operator());
    if (flags.json) out.json(made);
    else {
      out.line(made.key);
      err.line(
        `${made.service ? "Service key" : "Key"} ${made.id} is for ${user} of ${tenant}, as ${made.roles.join(" and ")}. It is not shown again.`,
        "dim",
      );
      // So that a misspelt built-in role is noticed.
      for (const role of made.roles.filter((name) => !isBuiltInRole(name)))
        err.line(`${role} is not a built-in role, so it gives only what the tenant's rules say of it.`, "dim");
    }
    return 0;
  });
}

/** Someone who has found a leaked key has the key, and not its id. */
export function revoke(host: Host, idOrKey: string, flags: StoreFlags): Promise<number> {
  const { out } = screensOf(host);
  return withControl(host, flags, async (control) => {
    const key = await control.keys.find(/^lgt_(\w{12})_/.exec(idOrKey)?.[1] ?? idOrKey);
    if (!key) throw new LegatoError("usage", "There is no such key. `legato keys` lists their ids.");
    const { revoked, cancelled } = await revokeKey(control, key, operator(), (entry, message) =>
      control.runQueue.post(entry, message),
    );
    const more = cancelled > 0 ? `, and cancelled its ${plural(cancelled, "run")}` : "";
    if (flags.json) out.json(revoked);
    else out.line(`Revoked key ${key.id}, of ${key.user} in ${key.tenant}${more}.`);
    return 0;
  });
}

function roleNamed(name: string): string {
  const problem = roleProblem(name.trim());
  if (problem) throw new LegatoError("usage", `${JSON.stringify(oneLine(name, 70))} ${problem}.`);
  return name.trim();
}
