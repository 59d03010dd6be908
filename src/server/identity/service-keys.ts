import { hasRole } from "../../core/access.ts";
import type { JsonObject } from "../../core/json.ts";
import { inRoleOrder } from "../../core/roles.ts";
import { grouped, oneLine } from "../../core/text.ts";
import type { KeyInfo } from "../control/keys.ts";
import { Refusal } from "../refusal.ts";
import { USER_NAME, USER_NAME_RULE } from "../tenants/names.ts";
import type { Caller } from "./caller.ts";

export const [USER_HEADER, ROLES_HEADER] = ["Legato-User", "Legato-Roles"];
const LARGEST_CONTEXT_BYTES = 64 * 1024;

type HeaderReader = (name: string) => string | undefined;

/** The key's own user, or the end user whom a service key names. */
export function callerWith(key: KeyInfo, header: HeaderReader): Caller {
  const { tenant } = key;
  if (!key.service) checkNamesNobody(header);
  const [named, listed] = [header(USER_HEADER), header(ROLES_HEADER)];
  if (named === undefined && listed === undefined) return { tenant, user: key.user, roles: key.roles, key };

  const user = decoded(USER_HEADER, named ?? "");
  if (!USER_NAME.test(user)) throw new Refusal("bad-request", `${USER_HEADER} must name a user by ${USER_NAME_RULE}.`);
  const roles = decoded(ROLES_HEADER, listed ?? "")
    .split(",")
    .flatMap((role) => role.trim() || []);
  const beyond = roles.find((role) => !key.roles.includes(role));
  if (beyond !== undefined)
    throw new Refusal(
      "forbidden",
      `A service key can give only its own roles. This one has ${key.roles.join(", ")}, and not ${oneLine(beyond, 70)}.`,
    );
  return { tenant, user, roles: inRoleOrder(["member", ...roles]), key, via: `key:${key.id}` };
}

/** Ignoring the header would put all of an application's users into one account. */
export function checkNamesNobody(header: HeaderReader): void {
  const sent = [USER_HEADER, ROLES_HEADER].find((name) => header(name) !== undefined);
  if (sent) throw new Refusal("forbidden", `Only a service key may send ${sent}.`);
}

/** Tools and rules trust a context, so it must come from the application and never from its user. */
export function checkContext({ key }: Caller, context: JsonObject | undefined): void {
  if (context === undefined) return;
  if (!key?.service) throw new Refusal("forbidden", "Only a service key may send context.");
  if (Buffer.byteLength(JSON.stringify(context)) > LARGEST_CONTEXT_BYTES)
    throw new Refusal("too-large", `context is over the limit of ${grouped(LARGEST_CONTEXT_BYTES)} bytes of JSON.`);
}

/** They join the system prompt as the application's own words, which a customer with a token must not write. */
export function checkInstructions(caller: Caller, instructions: string | undefined): void {
  if (instructions !== undefined && caller.token && !hasRole(caller, "admin"))
    throw new Refusal("forbidden", "Only a key or an admin may send instructions. Put them in the prompt.");
}

/** `fetch` can send other letters only percent-encoded. curl sends their UTF-8, which arrives as one character a byte. */
function decoded(name: string, value: string): string {
  try {
    return decodeURIComponent(value.replace(/[\x80-\xff]/g, (byte) => `%${byte.charCodeAt(0).toString(16)}`));
  } catch {
    throw new Refusal("bad-request", `${name} must be UTF-8, with any % written as %25, as encodeURIComponent does.`);
  }
}
