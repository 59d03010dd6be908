import { messageOf } from "../../core/errors.ts";
import type { Field } from "../../core/field.ts";
import type { LockEntry } from "../../tools/lock/entry.ts";
import { accountOf } from "../../tools/mcp/oauth/account.ts";
import { checkOAuth } from "../../tools/mcp/oauth/settings.ts";
import type { HttpServer } from "../../tools/mcp/servers.ts";
import { httpServerOf } from "../../tools/mcp-registry/launch.ts";
import { readPin } from "../../tools/mcp-registry/pin.ts";

/** Reads a tenant's `oauth`, which names remote servers of its lock. Given that lock, it gives those servers by name. */
export function readLockOAuth(
  given: Field | undefined,
  secrets: Record<string, string>,
  filled: (value: string, field: Field) => string,
): (lock: LockEntry[]) => Map<string, HttpServer> {
  if (typeof given?.value === "boolean") given.fail("oauth names servers of the lock, as in oauth: { crm: true }.");
  const named = (given?.value === null ? [] : (given?.entries() ?? [])).flatMap(([name, field]) => {
    const oauth = checkOAuth(field, (text) => filled(text.text(), text));
    return oauth ? { name, field, oauth } : [];
  });
  return (lock) =>
    new Map(
      named.map(({ name, field, oauth }) => {
        const entry = lock.find((each) => each.name === name);
        const server = { ...remoteOf(entry, field, secrets), oauth };
        // All users would act as the owner of that header.
        if (!accountOf(name, server, { env: {}, isHosted: true }))
          field.fail(`the lock has ${name} send an Authorization header. Add it again without that secret.`);
        return [name, server];
      }),
    );
}

function remoteOf(entry: LockEntry | undefined, field: Field, secrets: Record<string, string>): HttpServer {
  const pin = entry?.kind === "registry" ? readPin(entry.pin) : undefined;
  if (!entry || pin?.type !== "remote")
    return field.fail("the lock has no remote MCP server of that name. One under mcpServers takes its own oauth.");
  const granted = entry.grant.secrets.map((name) => {
    const key = `${entry.name}.${name}`;
    return [name, secrets[key] ?? field.fail(`it needs ${key}. Add that to secrets.`)];
  });
  try {
    return httpServerOf(entry, pin, Object.fromEntries(granted));
  } catch (error) {
    return field.fail(messageOf(error));
  }
}
