import type { Environment } from "../../core/environment.ts";
import { LegatoError } from "../../core/errors.ts";
import { parseSettings } from "../../settings/document.ts";
import type { TenantRow, TenantTable } from "../control/tenants.ts";
import type { Log } from "../log.ts";
import { FOLDER_NAME } from "../tenants/names.ts";
import { Issuer } from "./issuer.ts";
import { NO_SIGN_IN, type OidcSettings, readSignIn, type SignInSettings } from "./settings.ts";

const LIST_KEPT_MS = 5000;

export type TenantSignIn = SignInSettings & { tenant: string };

/**
 * Every tenant's issuers and allowed origins, which are needed before anyone is known. It reads only those two
 * settings, so that a stranger neither starts a tenant's tools nor hears what is wrong with the rest of its file.
 */
export class SignIns {
  private readonly parsed = new Map<string, { text: string; settings: TenantSignIn }>();
  private readonly issuers = new Map<string, Issuer>();
  private listed = { all: [] as TenantSignIn[], number: 0, at: -Infinity };
  private listings = 0;
  private listing?: Promise<void>;

  constructor(
    private readonly tenants: TenantTable,
    private readonly env: Environment,
    private readonly log: Log,
  ) {}

  /** As they stand now. */
  async of(tenant: string): Promise<TenantSignIn> {
    const row = FOLDER_NAME.test(tenant) ? await this.tenants.find(tenant) : undefined;
    return row ? this.settingsIn(row) : { ...NO_SIGN_IN, tenant };
  }

  /** The tenants that were picked a few seconds ago at most. If there were none, it looks again. */
  async where(isPicked: (settings: TenantSignIn) => boolean): Promise<TenantSignIn[]> {
    const known = Date.now() - this.listed.at < LIST_KEPT_MS ? this.listed.all.filter(isPicked) : [];
    if (known.length > 0) return known;
    // One query at a time serves all who wait, however many strangers ask.
    for (const wanted = this.listings + 1; this.listed.number < wanted; await this.listing) {
      this.listing ??= this.list().finally(() => {
        this.listing = undefined;
      });
    }
    return this.listed.all.filter(isPicked);
  }

  /** It takes settings and not an address, so that nothing in a request can choose what is fetched. */
  issuerOf({ issuer }: OidcSettings): Issuer {
    const known = this.issuers.get(issuer) ?? new Issuer(issuer, this.env, this.log);
    this.issuers.set(issuer, known);
    return known;
  }

  private async list(): Promise<void> {
    const [number, at] = [++this.listings, Date.now()];
    this.listed = { all: (await this.tenants.list()).map((row) => this.settingsIn(row)), number, at };
  }

  private settingsIn({ tenant, settings: { text, file } = { text: "", file: "" } }: TenantRow): TenantSignIn {
    const known = this.parsed.get(tenant);
    if (known?.text === text) return known.settings;
    let settings = { ...NO_SIGN_IN, tenant };
    try {
      settings = { ...readSignIn(Object.fromEntries(parseSettings(Buffer.from(text), file).entries())), tenant };
    } catch (error) {
      if (!(error instanceof LegatoError)) throw error;
      this.log("error", "A tenant's sign-in settings cannot be used.", { tenant, cause: error.message });
    }
    this.parsed.set(tenant, { text, settings });
    return settings;
  }
}
