import type { JWTVerifyGetKey } from "jose";
import type { Environment } from "../../core/environment.ts";
import { messageOf } from "../../core/errors.ts";
import { type JsonObject, parseObject } from "../../core/json.ts";
import { proxyFor } from "../../system/http/proxy.ts";
import { Transport } from "../../system/http/transport.ts";
import type { Log } from "../log.ts";
import { Refusal } from "../refusal.ts";
import { isSecure } from "./settings.ts";

const FRESH_FOR_MS = 10 * 60_000;
/** An outage this short signs nobody out. */
const USABLE_FOR_MS = 60 * 60_000;
/** Anyone can send a token that names an unknown key, so that must not make us fetch at will. */
const PAUSE_MS = { afterUnknownKey: 10_000, afterFailure: 2000 };
const TIMEOUT_MS = 5000;
const LARGEST_ANSWER_BYTES = 512 * 1024;

interface Published {
  metadata: JsonObject;
  keys: JWTVerifyGetKey;
  fetchedAt: number;
}

/** What one issuer publishes: its discovery document and its keys. Tenants that share the issuer share this. */
export class Issuer {
  private published?: Published;
  private fetching?: Promise<void>;
  private failedAt?: number;
  private missedAt = 0;

  constructor(
    private readonly issuer: string,
    private readonly env: Environment,
    private readonly log: Log,
  ) {}

  /** For `jwtVerify`. It looks only at the issuer's own keys, never at a key or an address in the token. */
  readonly keyFor: JWTVerifyGetKey = async (header, token) => {
    const { errors } = await import("jose");
    const askedAt = Date.now();
    const before = await this.current();
    try {
      return await before.keys(header, token);
    } catch (error) {
      if (!(error instanceof errors.JWKSNoMatchingKey) || before.fetchedAt > askedAt) throw error;
    }
    // The issuer may have rotated its keys.
    if (this.failedAt !== undefined || askedAt - this.missedAt >= PAUSE_MS.afterUnknownKey) {
      this.missedAt = askedAt;
      this.refresh();
    }
    await this.fetching;
    if (this.failedAt !== undefined) throw unreachable();
    return (await this.current()).keys(header, token);
  };

  async metadata(): Promise<JsonObject> {
    return (await this.current()).metadata;
  }

  /** Posts a form to its token endpoint, and gives the answer whatever its status. */
  async requestToken(form: URLSearchParams): Promise<{ status: number; json: JsonObject }> {
    const { token_endpoint: endpoint } = await this.metadata();
    return this.ask(endpoint, form).catch((error) => {
      this.logFailure(error);
      throw unreachable();
    });
  }

  private async current(): Promise<Published> {
    const age = () => Date.now() - (this.published?.fetchedAt ?? -Infinity);
    if (age() > FRESH_FOR_MS) this.refresh();
    if (age() > USABLE_FOR_MS) await this.fetching;
    if (!this.published || age() > USABLE_FOR_MS) throw unreachable();
    return this.published;
  }

  private refresh(): void {
    if (this.fetching || Date.now() - (this.failedAt ?? 0) < PAUSE_MS.afterFailure) return;
    this.fetching = this.fetch()
      .then((published) => {
        [this.published, this.failedAt] = [published, undefined];
      })
      .catch((error) => {
        this.failedAt = Date.now();
        this.logFailure(error);
      })
      .finally(() => {
        this.fetching = undefined;
      });
  }

  private async fetch(): Promise<Published> {
    const { createLocalJWKSet } = await import("jose");
    const metadata = await this.get(`${this.issuer.replace(/\/$/, "")}/.well-known/openid-configuration`);
    if (metadata.issuer !== this.issuer)
      throw new Error(`It calls itself ${JSON.stringify(metadata.issuer)}. The setting must match that exactly.`);
    const { keys } = await this.get(metadata.jwks_uri);
    return { metadata, keys: createLocalJWKSet({ keys: keys as JsonObject[] }), fetchedAt: Date.now() };
  }

  private async get(address: unknown): Promise<JsonObject> {
    const { status, json } = await this.ask(address);
    if (status !== 200) throw new Error(`${address} answered ${status}.`);
    return json;
  }

  private async ask(address: unknown, form?: URLSearchParams): Promise<{ status: number; json: JsonObject }> {
    const url = this.endpointAt(address);
    const headers = {
      ...{ accept: "application/json", "user-agent": "legato", connection: "close" },
      ...(form && { "content-type": "application/x-www-form-urlencoded" }),
    };
    const transport = new Transport(url, headers, proxyFor(url, this.env));
    const signal = AbortSignal.timeout(TIMEOUT_MS);
    const response = await (form ? transport.post(Buffer.from(String(form)), signal) : transport.get(signal)).catch(
      (error) => {
        throw signal.aborted ? new Error(`${url} did not answer within ${TIMEOUT_MS / 1000} s.`) : error;
      },
    );
    const json = parseObject(await response.text(LARGEST_ANSWER_BYTES));
    if (!json) throw new Error(`${url} answered ${response.status}, and not with a JSON object of up to 512 KB.`);
    return { status: response.status, json };
  }

  /** Only an issuer that is itself on loopback may send us to an address without TLS. */
  endpointAt(address: unknown): URL {
    const url = typeof address === "string" && URL.canParse(address) ? new URL(address) : undefined;
    if (url && isSecure(url) && (url.protocol === "https:" || this.issuer.startsWith("http:"))) return url;
    throw new Error(`Its discovery document has ${JSON.stringify(address)} where an https:// address belongs.`);
  }

  private logFailure(error: unknown): void {
    this.log("error", "An OIDC issuer cannot be used.", { issuer: this.issuer, cause: messageOf(error).slice(0, 500) });
  }
}

function unreachable(): Refusal {
  return new Refusal("unavailable", "The identity provider cannot be reached. Try again shortly.", 2);
}
