import type { AdminChange } from "../core/admin-log.ts";
import type { AuditEntry } from "./entries.ts";

/** What an auditor reads of a record in the admin log. `user` is whose key or grant it is. */
export function adminEntryOf(change: AdminChange): Pick<AuditEntry, "user" | "rule" | "outcome"> {
  const { user = null, rule = null } = change.facts as { user?: string; rule?: string };
  return { user, rule, outcome: outcomeOf(change) };
}

function outcomeOf({ type, facts }: AdminChange): string | null {
  switch (type) {
    case "tenant.added":
      return "added";
    case "tenant.configured":
      return `changed ${facts.changed.join(", ") || "nothing"}`;
    case "key.created":
      return `made ${facts.service ? "service key" : "key"} ${facts.key} as ${facts.roles.join(", ")}`;
    case "key.revoked":
      return `revoked key ${facts.key}`;
    case "stop.made":
      return `stopped ${facts.tool ?? "the tenant"}`;
    case "stop.lifted":
      return `lifted the stop on ${facts.tool ?? "the tenant"}`;
    case "tools.approved":
    case "tools.withdrawn": {
      const versions = facts.tools.map(({ tool, version }) => `${tool}@${version}`).join(", ");
      return `${type === "tools.approved" ? "approved" : "withdrew"} ${versions}`;
    }
    case "grant.made":
      return `made grant ${facts.grant} for ${facts.lasts === "always" ? "always" : `session ${facts.session}`}`;
    case "grant.ended":
      return `revoked grant ${facts.grant}`;
    case "connection.made":
      return `connected to ${facts.server}`;
    case "connection.ended":
      return `disconnected from ${facts.server}`;
    case "session.expired":
      return `deleted session ${facts.session}`;
    default:
      // A later version wrote it.
      return null;
  }
}
