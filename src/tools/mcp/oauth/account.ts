import { digest } from "../../../core/digest.ts";
import type { Environment } from "../../../core/environment.ts";
import { LegatoError, messageOf } from "../../../core/errors.ts";
import { oauthCauses } from "../../../core/wording/oauth.ts";
import { bareHost, isLoopback } from "../../../system/http/proxy.ts";
import { shellWord } from "../../../system/shell-word.ts";
import { timeoutSignal } from "../../../system/waiting.ts";
import { NotSent, SignInNeeded } from "../failures.ts";
import { printable } from "../printable.ts";
import type { HttpServer } from "../servers.ts";
import type { Flows } from "./flows.ts";
import { TokenMask } from "./mask.ts";
import { type AccountRecord, type Challenge, type Grant, recordIn, tokensIn } from "./record.ts";
import type { OAuthSettings } from "./settings.ts";
import { CHANGE_TIMEOUT_MS, fileStorage, memoryStorage, type OAuthStorage } from "./storage.ts";

export interface AccountOptions {
  env: Environment;
  /** By default, the state folder. */
  oauthStorage?: OAuthStorage;
  /** It is a Legato server's, which lends no user the operator's sign-in, and lets no remote name its loopback. */
  isHosted?: boolean;
  /** How to sign in, where the caller knows better. */
  signInRemedy?: string;
}

/** Nothing for a server that has other credentials, or whose `oauth` is `false`. */
export function accountOf(name: string, server: HttpServer, options: AccountOptions): Account | undefined {
  const hasHeader = Object.keys(server.headers ?? {}).some((header) => header.toLowerCase() === "authorization");
  return hasHeader || server.authProvider || server.oauth === false ? undefined : new Account(name, server, options);
}

/** One identity at one remote server. Every use reads the storage, so a sign-in or a sign-out elsewhere counts at once. */
export class Account {
  readonly mask = new TokenMask();
  private readonly settings: OAuthSettings;
  private readonly storage: OAuthStorage;
  private readonly key: string;
  private readonly binding: string;
  private readonly changes = new Set<Promise<void>>();

  constructor(
    readonly name: string,
    readonly server: HttpServer,
    private readonly options: AccountOptions,
  ) {
    this.settings = typeof server.oauth === "object" ? server.oauth : {};
    const isKept = !options.isHosted && !this.isClient;
    this.storage = options.oauthStorage ?? (isKept ? fileStorage(options.env) : memoryStorage());
    const { href } = new URL(server.url);
    this.key = digest(JSON.stringify([name, href]));
    this.binding = digest(JSON.stringify([href, this.settings.issuer, this.settings.clientId, this.isClient]));
  }

  /** It signs in as the client itself, with no person. */
  get isClient(): boolean {
    return this.settings.grant === "client_credentials";
  }

  async status(): Promise<(Pick<Grant, "id" | "signedInAt" | "scope"> & { wantedScope?: string }) | undefined> {
    const { grant, wanted } = await this.read();
    const wantedScope = wanted?.isStepUp ? wanted.scope : undefined;
    return grant && { id: grant.id, signedInAt: grant.signedInAt, scope: grant.scope, wantedScope };
  }

  /** The token to send, refreshed if it is about to expire. Throws NotSent. */
  async token(): Promise<string | undefined> {
    const { grant } = await this.read();
    if (!grant || !this.canRenew(grant) || Date.now() < (grant.refreshAt ?? Infinity)) return grant?.accessToken;
    return this.renew(grant.accessToken).catch((error) => {
      if (Date.now() < (grant.expiresAt ?? 0)) return grant.accessToken;
      throw error;
    });
  }

  /** A token in place of the one that was `used`, if one can be had without a person. Throws NotSent. */
  async renew(used: string | undefined, challenge?: Challenge): Promise<string | undefined> {
    if (!this.isClient && !(await this.read()).grant) return undefined;
    const { grant } = await this.change(async (record, flows) => {
      const { grant } = record;
      // Another request, process or node has renewed it while this one waited for its turn.
      if (grant && grant.accessToken !== used) return record;
      if (this.isClient) return { ...record, grant: await flows.asClient(challenge, grant) };
      if (!grant || challenge?.isStepUp) return record;
      if (grant.refreshToken) return { ...record, grant: await flows.refresh(grant, grant.refreshToken) };
      return Date.now() < (grant.expiresAt ?? Infinity) ? record : { ...record, grant: undefined };
    }).catch((error) => {
      throw new NotSent(oauthCauses.noToken(this.causeOf(error)));
    });
    // Some providers answer a refresh with the same token, and a longer life for it.
    return challenge && grant?.accessToken === used ? undefined : grant?.accessToken;
  }

  /** The error for a challenge that only a person can meet. What it asks for is kept for their sign-in. */
  async refusal(challenge: Challenge): Promise<NotSent> {
    const scope = challenge.isStepUp ? printable(this.mask.text(challenge.scope ?? ""), 200) : undefined;
    if (this.isClient) return new NotSent(oauthCauses.clientRefused(scope));
    // The sign-in asks the server again, so it can mostly do without this.
    await this.keep(challenge).catch(() => {});
    return new SignInNeeded(oauthCauses.signIn(this.options.signInRemedy ?? this.usualRemedy(), scope));
  }

  /** Gives the page on which the user consents. An earlier sign-in goes on working until this one is finished. */
  async beginSignIn(redirectUrl: string): Promise<{ url: string; state: string; expiresAt: number }> {
    try {
      const { challengeOf } = await import("./probe.ts");
      const asked = await challengeOf(this.server, this.options.env);
      const { grant, wanted } = await this.read();
      const challenges = [asked ?? [], wanted ?? []].flat();
      const { url, pending } = await this.withFlows((flows) => flows.begin(redirectUrl, challenges, grant));
      await this.change(async (record) => ({ ...record, pending }));
      return { url, state: pending.state, expiresAt: pending.expiresAt };
    } catch (error) {
      throw this.failure(error);
    }
  }

  /** `answer` is the query that the browser came back with. Its state works once, and only in this account. */
  async finishSignIn(answer: URLSearchParams): Promise<void> {
    let failure: unknown;
    await this.change(async ({ pending, ...record }, flows) => {
      const isOurs = pending && digest(pending.state) === digest(answer.get("state") ?? "");
      if (!isOurs) throw this.failure(oauthCauses.notBegun);
      try {
        if (Date.now() >= pending.expiresAt) throw new Error(oauthCauses.expired);
        return { binding: record.binding, grant: await flows.finish(pending, answer) };
      } catch (error) {
        // Thrown only once the state has been stored as spent.
        failure = error;
        return record;
      }
    });
    if (failure) throw this.failure(failure);
  }

  /** Deletes all that is stored, and then asks the authorization server to revoke it. Nothing if nobody was signed in. */
  async signOut(): Promise<{ isRevoked: boolean } | undefined> {
    let last: string | undefined;
    if ((await this.storage.read(this.key)) === undefined) return undefined;
    await this.storage.update(this.key, async (value) => {
      last = value;
      return undefined;
    });
    if (!recordIn(last)?.grant) return undefined;
    const { grant } = this.own(last);
    return { isRevoked: Boolean(grant && (await this.withFlows((flows) => flows.revoke(grant)).catch(() => false))) };
  }

  /** A refresh that is cut off by the end of the process would lose the only refresh token that still works. */
  async settled(): Promise<void> {
    await Promise.allSettled(this.changes);
  }

  /** It never replaces the sign-in of another project, whose settings for the same server differ. */
  private async keep(wanted: Challenge): Promise<void> {
    const stored = recordIn(await this.storage.read(this.key)) ?? { binding: this.binding };
    if (stored.binding === this.binding && JSON.stringify(stored.wanted ?? {}) !== JSON.stringify(wanted))
      await this.change(async (record) => ({ ...record, wanted }));
  }

  private usualRemedy(): string {
    if (this.options.isHosted) return oauthCauses.setOAuth(printable(this.name, 60));
    // The command would sign in to the state folder, which is not read then.
    if (this.options.oauthStorage) return oauthCauses.useMcpSignIn;
    return oauthCauses.runLogin(`legato tools login ${shellWord(this.name)}`);
  }

  private canRenew(grant: Grant): boolean {
    return this.isClient || grant.refreshToken !== undefined;
  }

  private async read(): Promise<AccountRecord> {
    const value = await this.storage.read(this.key).catch((error) => {
      throw new NotSent(messageOf(error), { cause: error });
    });
    return this.own(value);
  }

  private own(value: string | undefined): AccountRecord {
    const record = recordIn(value);
    if (record?.binding !== this.binding) return { binding: this.binding };
    this.mask.add(...tokensIn(record), this.settings.clientSecret);
    return record;
  }

  private async change(work: (record: AccountRecord, flows: Flows) => Promise<AccountRecord>): Promise<AccountRecord> {
    let changed: string | undefined;
    const updating = this.storage.update(this.key, async (value) => {
      changed = JSON.stringify(await this.withFlows((flows) => work(this.own(value), flows)));
      return changed;
    });
    this.changes.add(updating);
    await updating.finally(() => this.changes.delete(updating));
    return this.own(changed);
  }

  private async withFlows<Result>(work: (flows: Flows) => Promise<Result>): Promise<Result> {
    const { Flows } = await import("./flows.ts");
    const { env, isHosted } = this.options;
    const allowsLoopback = !isHosted && isLoopback(bareHost(new URL(this.server.url)));
    const signal = timeoutSignal(CHANGE_TIMEOUT_MS);
    return work(new Flows(this.server.url, this.settings, { env, allowsLoopback, signal }));
  }

  private causeOf(error: unknown): string {
    const isMalformed = error instanceof Error && /^(Syntax|\$?Zod)Error$/.test(error.name);
    return isMalformed ? oauthCauses.malformed : printable(this.mask.text(messageOf(error)), 300);
  }

  private failure(error: unknown): LegatoError {
    const broken = error instanceof NotSent ? error.cause : error;
    if (broken instanceof LegatoError) return broken;
    return new LegatoError("usage", `The sign-in to ${printable(this.name, 60)} failed: ${this.causeOf(error)}`);
  }
}
