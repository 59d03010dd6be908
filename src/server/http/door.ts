import { type Caller, lacksRole } from "../identity/caller.ts";
import { callerWith } from "../identity/service-keys.ts";
import type { ServerNode } from "../node.ts";
import { Refusal } from "../refusal.ts";
import type { Tenant } from "../tenants/tenant.ts";
import { Rates } from "./rates.ts";
import type { Route } from "./route.ts";

/** What a request must pass before its input is read: who sent it, how often they ask, and their role. */
export class Door {
  private readonly rates = new Rates();

  constructor(private readonly node: ServerNode) {}

  async authenticate(request: Request): Promise<Caller> {
    const header = (name: string) => request.headers.get(name) ?? undefined;
    const [, secret] = /^Bearer +(\S+)$/i.exec(header("authorization") ?? "") ?? [];
    const key = secret === undefined ? undefined : await this.node.control.keys.holderOf(secret);
    if (key) return callerWith(key, header);
    throw new Refusal(
      "unauthorized",
      secret ? "The key is unknown or revoked." : "Send a key, as Authorization: Bearer <key>.",
    );
  }

  async admit(caller: Caller, route: Route): Promise<{ tenant: Tenant; openStream(): () => void }> {
    const tenant = await this.node.directory.get(caller.tenant);
    this.rates.count(caller.tenant, tenant.settings.quotas.requestsPerMinute);
    const roles: string[] | undefined = route.roles && [...route.roles, "admin"];
    if (roles && !caller.roles.some((role) => roles.includes(role))) throw lacksRole(caller, roles.join(" or "));
    return { tenant, openStream: () => this.rates.openStream(tenant) };
  }
}
