import { hasRole } from "../../core/access.ts";
import { type Caller, checkStaff, lacksRole } from "../identity/caller.ts";
import { BadToken } from "../identity/claims.ts";
import { callerWith, checkNamesNobody } from "../identity/service-keys.ts";
import { callerWithToken } from "../identity/tokens.ts";
import type { ServerNode } from "../node.ts";
import { Refusal } from "../refusal.ts";
import type { Tenant } from "../tenants/tenant.ts";
import { Rates } from "./rates.ts";
import type { Route } from "./route.ts";

/** What a request must pass before its input is read: who sent it, how often they ask, and their role. */
export class Door {
  private readonly rates: Rates;

  constructor(private readonly node: ServerNode) {
    this.rates = new Rates(node.control.rates);
  }

  async authenticate(request: Request): Promise<Caller> {
    const header = (name: string) => request.headers.get(name) ?? undefined;
    const [, secret] = /^Bearer +(\S+)$/i.exec(header("authorization") ?? "") ?? [];
    if (!secret) throw new Refusal("unauthorized", "Send a key or a token, as Authorization: Bearer <key>.");
    const tenant = header("legato-tenant");
    // A key has no dots.
    if (secret.includes(".")) {
      const caller = await callerWithToken(this.node, secret, tenant).catch((error) => this.refuseToken(error));
      checkNamesNobody(header);
      return caller;
    }
    const key = await this.node.control.keys.holderOf(secret);
    if (key && key.tenant === (tenant ?? key.tenant)) return callerWith(key, header);
    throw new Refusal("unauthorized", "The key is unknown or revoked.");
  }

  async admit(caller: Caller, route: Route): Promise<{ tenant: Tenant; openStream(): () => void }> {
    const tenant = await this.node.directory.get(caller.tenant);
    await this.rates.count(tenant, caller, route.isUrgent === true && answersQuestions(caller, tenant));
    if (route.roles && !hasRole(caller, ...route.roles, "admin"))
      throw lacksRole(caller, [...route.roles, "admin"].join(" or "));
    if (route.staffOnly) checkStaff(caller, route.staffOnly);
    return { tenant, openStream: () => this.rates.openStream(tenant, caller) };
  }

  /** Every cause gets the same answer, which tells a forger nothing. */
  private refuseToken(error: unknown): never {
    if (!(error instanceof BadToken)) throw error;
    this.node.log("warn", "A token was refused.", { cause: error.message });
    throw new Refusal("unauthorized", "The token was not accepted.");
  }
}

function answersQuestions(caller: Caller, { settings }: Tenant): boolean {
  const named = settings.layers.flatMap(({ rules }) => rules.flatMap(({ approverRole }) => approverRole ?? []));
  return hasRole(caller, "approver", "admin", ...named);
}
