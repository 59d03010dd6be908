import type { Author } from "../../core/admin-log.ts";
import type { Environment } from "../../core/environment.ts";
import { oauthCauses } from "../../core/wording/oauth.ts";
import { Account, type AccountOptions, accountOf } from "../../tools/mcp/oauth/account.ts";
import { recordIn } from "../../tools/mcp/oauth/record.ts";
import type { OAuthStorage } from "../../tools/mcp/oauth/storage.ts";
import type { HttpServer } from "../../tools/mcp/servers.ts";
import type { TracedSource } from "../../tools/provenance.ts";
import type { ConnectionTable } from "../control/connections.ts";
import { THE_SERVER } from "../control/on-record.ts";
import { Vault } from "../control/vault.ts";
import { Refusal } from "../refusal.ts";
import type { Site } from "../tenants/site.ts";

export const REDIRECT_PATH = "/oauth/callback";

/** A server to which each user connects an account of their own. */
export type PersonalSource = TracedSource & { remote: HttpServer };

/** How one user stands with such a server. */
export interface ConnectionInfo {
  server: string;
  /** Of the server's URL. */
  host: string;
  /** Absent if the caller is not connected. */
  connectedAt?: number;
  scope?: string;
  /** What a call has since been refused for. Connecting again asks for it. */
  wantedScope?: string;
}

export function isPersonal(source: TracedSource): source is PersonalSource {
  const { remote, provenance } = source;
  return Boolean(remote?.oauth) && accountOf(provenance.name, remote as HttpServer, { env: {} })?.isClient === false;
}

/** The accounts of one tenant's users at its personal servers. */
export class Accounts {
  private readonly vault: Vault;
  private readonly publicUrl: string | undefined;

  constructor(
    readonly sources: PersonalSource[],
    private readonly tenant: { name: string; env: Environment },
    private readonly table: ConnectionTable,
    site: Omit<Site, "workspaces">,
  ) {
    this.vault = new Vault(site);
    this.publicUrl = site.publicUrl?.replace(/\/$/, "");
  }

  /** The audit trail names `author` for a connection that this account makes or loses. */
  of(user: string, source: PersonalSource, author?: Author): Account {
    return new Account(source.provenance.name, source.remote, this.optionsFor(user, source, author));
  }

  /** Revokes and deletes a user's tokens, though the settings may no longer have the server. False if any stay valid. */
  async end(user: string, server: string, author: Author): Promise<boolean> {
    const source = this.sources.find(({ provenance }) => provenance.name === server);
    const signedOut = source && (await this.of(user, source, author).signOut());
    // Whatever can no longer be read, and so not revoked, goes too.
    const wasLeft = await this.table.remove({ tenant: this.tenant.name, user, server }, author);
    return signedOut?.isRevoked ?? !wasLeft;
  }

  optionsFor(user: string, source: PersonalSource, author = THE_SERVER): AccountOptions {
    const oauthStorage = this.storageOf(user, source.provenance.name, author);
    return { env: this.tenant.env, isHosted: true, oauthStorage, signInRemedy: this.remedyFor(source) };
  }

  /** It names a page that asks who is there, and never a link that signs anyone in. */
  remedyFor({ provenance }: PersonalSource): string {
    return oauthCauses.connect(provenance.name, this.publicUrl && `${this.publicUrl}/#/connections`);
  }

  /** Never from a request, whose sender could have the code delivered to themselves. */
  redirectUrlOf({ provenance: { name }, remote: { oauth } }: PersonalSource): string {
    const own = this.publicUrl && `${this.publicUrl}${REDIRECT_PATH}/${encodeURIComponent(name)}`;
    const url = (typeof oauth === "object" && oauth.redirectUrl) || own;
    if (url) return url;
    const remedy = `Start the server with --public-url, or set oauth.redirectUrl for ${name}.`;
    throw new Refusal("not-configured", `A sign-in needs an address to come back to. ${remedy}`);
  }

  /** It holds one row, whatever key it is asked for. What another key encrypted counts as not connected. */
  private storageOf(user: string, server: string, author: Author): OAuthStorage {
    const { table, vault } = this;
    const key = { tenant: this.tenant.name, user, server };
    const label = ["connection", key.tenant, user, server];
    const open = (sealed: string | undefined) => sealed && vault.decrypt(label, sealed);
    return {
      read: async () => open(await table.sealedOf(key)),
      update: (_key, change) =>
        table.update(key, author, async (sealed) => {
          const value = await change(open(sealed));
          const { grant, pending } = recordIn(value) ?? {};
          return value && (grant || pending)
            ? { sealed: vault.encrypt(label, value), connection: grant?.id }
            : undefined;
        }),
    };
  }
}
