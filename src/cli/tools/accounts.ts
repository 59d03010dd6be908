import { LegatoError } from "../../core/errors.ts";
import type { LockEntry } from "../../tools/lock/entry.ts";
import { installerOf } from "../../tools/lock/installers.ts";
import { type Account, accountOf } from "../../tools/mcp/oauth/account.ts";
import type { HttpServer } from "../../tools/mcp/servers.ts";
import type { Setup } from "../commands/tools-inventory.ts";
import type { Host } from "../host.ts";
import { needsSignIn, signIn } from "../sign-in.ts";
import { canAsk, cancellable } from "./consent.ts";

/** Nothing for an entry that is no remote MCP server. */
export async function remoteOf(
  { env }: Host,
  { root, lock }: Setup,
  entry: LockEntry,
  secrets = lock.secrets.read(entry),
): Promise<HttpServer | undefined> {
  return entry.kind === "registry"
    ? (await installerOf(entry.kind, { root, env })).remote?.(entry, secrets)
    : undefined;
}

/** A server that wants a sign-in lists no tools before it. Gives the account, if it has just been signed in to. */
export async function signInToList(
  host: Host,
  setup: Setup,
  { entry, secrets }: { entry: LockEntry; secrets: Record<string, string> },
  isDryRun = false,
): Promise<Account | undefined> {
  const server = await remoteOf(host, setup, entry, secrets);
  const account = server && accountOf(entry.name, server, { env: host.env });
  if (!account || !(await needsSignIn(host, account))) return undefined;
  if (isDryRun)
    throw new LegatoError(
      "usage",
      `${entry.name} lists its tools only after a sign-in. Leave out --dry-run to sign in.`,
    );
  await cancellable(host, (signal) => signIn(host, account, { browser: canAsk(host), waitsForInput: true, signal }));
  return account;
}

/** The accounts of entries that are being removed. One that can no longer be read must still go. */
export async function accountsOf(host: Host, setup: Setup, entries: LockEntry[]): Promise<Account[]> {
  const found = entries.map(async (entry) => {
    const server = await remoteOf(host, setup, entry).catch(() => undefined);
    return (server && accountOf(entry.name, server, { env: host.env })) || [];
  });
  return (await Promise.all(found)).flat();
}
