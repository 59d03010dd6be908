import { createCipheriv, createDecipheriv, createHash, createHmac, randomBytes } from "node:crypto";
import { existsSync, linkSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { LegatoError } from "../../core/errors.ts";
import type { JsonObject } from "../../core/json.ts";
import type { SessionKey } from "../../core/store.ts";
import { Refusal } from "../refusal.ts";
import type { Site } from "../tenants/site.ts";

const KEY_VARIABLE = "LEGATO_SECRETS_KEY";
const SHORTEST_KEY = 32;
const [NONCE_BYTES, TAG_BYTES] = [12, 16];

/** What a run is given that the journal never holds. */
export interface Sealed {
  secrets?: Record<string, string>;
  context?: JsonObject;
}

/**
 * Encrypts what must outlive a restart and reach a worker on another machine: a run's secrets and context, and users'
 * OAuth tokens. The key is never in the database.
 */
export class Vault {
  private readonly given: string | undefined;

  constructor(private readonly site: Omit<Site, "workspaces">) {
    this.given = site.env[KEY_VARIABLE]?.trim() || undefined;
    if (this.given !== undefined && this.given.length < SHORTEST_KEY) {
      const remedy = "Make one with `openssl rand -base64 32`.";
      throw new LegatoError("usage", `${KEY_VARIABLE} must have at least ${SHORTEST_KEY} characters. ${remedy}`);
    }
  }

  /** Nothing, if there are none. */
  seal(session: SessionKey, { secrets = {}, context }: Sealed): string | undefined {
    if (Object.keys(secrets).length === 0 && !context) return undefined;
    return this.encrypt(labelOf(session), JSON.stringify(context ? [secrets, context] : secrets));
  }

  open(session: SessionKey, sealed: string | undefined): Sealed {
    if (sealed === undefined) return {};
    const text = this.decrypt(labelOf(session), sealed);
    if (text === undefined) {
      const remedy = `Give every node the same ${KEY_VARIABLE}, and send the secrets again.`;
      throw new Refusal("not-configured", `The run's secrets were encrypted with another key. ${remedy}`);
    }
    const opened = JSON.parse(text);
    return Array.isArray(opened) ? { secrets: opened[0], context: opened[1] } : { secrets: opened };
  }

  /** `label` says whose it is. It opens under no other, so a value that is copied to another row is of no use. */
  encrypt(label: string[], text: string): string {
    const nonce = randomBytes(NONCE_BYTES);
    const cipher = createCipheriv("aes-256-gcm", this.key(), nonce).setAAD(Buffer.from(JSON.stringify(label)));
    const bytes = Buffer.concat([cipher.update(text), cipher.final()]);
    return Buffer.concat([nonce, cipher.getAuthTag(), bytes]).toString("base64");
  }

  /** Nothing if the key or the label is another. */
  decrypt(label: string[], sealed: string): string | undefined {
    const [bytes, key] = [Buffer.from(sealed, "base64"), this.key()];
    try {
      const decipher = createDecipheriv("aes-256-gcm", key, bytes.subarray(0, NONCE_BYTES), {
        authTagLength: TAG_BYTES,
      });
      decipher.setAAD(Buffer.from(JSON.stringify(label)));
      decipher.setAuthTag(bytes.subarray(NONCE_BYTES, NONCE_BYTES + TAG_BYTES));
      return Buffer.concat([decipher.update(bytes.subarray(NONCE_BYTES + TAG_BYTES)), decipher.final()]).toString();
    } catch {
      return undefined;
    }
  }

  /** For callbacks' tokens. It is derived, so that no key serves two ciphers. */
  signingKey(): Buffer {
    return createHmac("sha256", this.key()).update("callbacks").digest();
  }

  private key(): Buffer {
    if (this.given === undefined && this.site.isCluster)
      throw new Refusal(
        "not-configured",
        `A run can have secrets or a context, and a user a connection, only if every node has the same ${KEY_VARIABLE}.`,
      );
    return createHash("sha256")
      .update(this.given ?? keyIn(this.site.stateFolder))
      .digest();
  }
}

const labelOf = ({ tenant, session }: SessionKey) => [tenant, session];

/** Made on first use. A link is all or nothing, so two processes that start together agree on one key. */
function keyIn(folder: string): Buffer {
  const file = join(folder, "secrets.key");
  if (existsSync(file)) return readFileSync(file);
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  const draft = `${file}.${randomBytes(6).toString("hex")}`;
  try {
    writeFileSync(draft, randomBytes(32), { mode: 0o600, flush: true });
    linkSync(draft, file);
  } catch (error) {
    if (!existsSync(file)) throw error;
  } finally {
    rmSync(draft, { force: true });
  }
  return readFileSync(file);
}
