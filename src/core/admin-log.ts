/**
 * The chain that holds a tenant's changes of keys, stops, tools, grants and settings. It is stored like a session, so
 * that the audit covers it, under a name that no session can have.
 */
export const ADMIN_LOG = ".admin";

/** It is never erased, so its records have only facts: no secret, and nothing that a person or a model wrote. */
export interface AdminFacts {
  "tenant.added": { settings?: string };
  /** `settings` is the SHA-256 of the file's text, and `changed` are the top-level keys that differ from before. */
  "tenant.configured": { settings: string; changed: string[] };
  "key.created": { key: string; user: string; roles: string[]; service?: boolean };
  "key.revoked": { key: string; user: string };
  /** Without `tool`, the whole tenant. */
  "stop.made": { stop: string; tool?: string };
  "stop.lifted": { stop: string; tool?: string };
  /** `version` is the id of a version in the tenant's catalogue. */
  "tools.approved": { tools: { tool: string; version: string }[] };
  "tools.withdrawn": AdminFacts["tools.approved"];
  "grant.made": { grant: string; tool: string; rule: string; lasts: string; session: string; user?: string };
  "grant.ended": { grant: string };
  /** A user's own account at an MCP server. */
  "connection.made": { user: string; server: string };
  "connection.ended": AdminFacts["connection.made"];
  /** Retention deleted it. `seq` and `head` are its last record's number and hash. */
  "session.expired": { session: string; seq: number; head: string | null };
}

export type AdminChange = { [Type in keyof AdminFacts]: { type: Type; facts: AdminFacts[Type] } }[keyof AdminFacts];

/** Who made a change. `via` is `cli`, or names their key or their token's issuer. */
export interface Author {
  by: string;
  via?: string;
}

export type AdminRecord = AdminChange & Author;
