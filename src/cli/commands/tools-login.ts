import { LegatoError } from "../../core/errors.ts";
import { type Account, accountOf } from "../../tools/mcp/oauth/account.ts";
import { type Host, screensOf } from "../host.ts";
import { signIn } from "../sign-in.ts";
import { remoteOf } from "../tools/accounts.ts";
import { cancellable } from "../tools/consent.ts";
import { setUp, type ToolsFlags } from "./tools-inventory.ts";

export async function login(host: Host, name: string, flags: ToolsFlags & { browser: boolean }): Promise<number> {
  const { out } = screensOf(host);
  const account = await accountNamed(host, name, flags);
  await cancellable(host, (signal) => signIn(host, account, { browser: flags.browser, signal }));
  const { scope } = (await account.status()) ?? {};
  if (flags.json) out.json({ server: name, signedIn: true, scope });
  else out.line(`Signed in to ${name}${scope ? `, with the scope ${scope}` : ""}.`);
  return 0;
}

export async function logout(host: Host, name: string, flags: ToolsFlags): Promise<number> {
  const { out } = screensOf(host);
  const ended = await (await accountNamed(host, name, flags)).signOut();
  if (flags.json) out.json({ server: name, signedIn: false, wasSignedIn: Boolean(ended), revoked: ended?.isRevoked });
  else if (!ended) out.line(`You were not signed in to ${name}.`);
  else if (ended.isRevoked) out.line(`Signed out of ${name}.`);
  else out.line(`Signed out of ${name}. Its provider did not revoke the tokens, so end Legato's access there too.`);
  return 0;
}

async function accountNamed(host: Host, name: string, flags: ToolsFlags): Promise<Account> {
  const setup = setUp(host, flags);
  const { suppliers, warnings } = setup;
  const { remote, entry } = suppliers.find((supplier) => supplier.kind !== "pack" && supplier.name === name) ?? {};
  const server = entry ? await remoteOf(host, setup, entry) : remote;
  if (!server) {
    // An untrusted project's servers are not among the suppliers, and one of these says so.
    for (const warning of warnings) screensOf(host).err.line(`legato: ${warning}`);
    throw new LegatoError(
      "usage",
      `No remote MCP server is named ${name}. Check the name in .mcp.json or legato.lock.`,
    );
  }
  const account = accountOf(name, server, { env: host.env });
  if (!account)
    throw new LegatoError("usage", `${name} has an Authorization header or oauth: false. Remove that to sign in.`);
  if (account.isClient) throw new LegatoError("usage", `${name} uses client credentials, so nobody signs in to it.`);
  return account;
}
