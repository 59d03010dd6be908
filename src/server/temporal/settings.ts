import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import type { Environment } from "../../core/environment.ts";
import { LegatoError, messageOf } from "../../core/errors.ts";

/** In the shape that both of Temporal's kinds of connection take. */
interface Credentials {
  apiKey?: string;
  tls: false | { serverNameOverride?: string; serverRootCACertificate?: Buffer; clientCertPair?: CertificatePair };
}

interface CertificatePair {
  crt: Buffer;
  key: Buffer;
}

export interface TemporalSettings extends Credentials {
  address: string;
  namespace: string;
  taskQueue: string;
  /** How long a worker may be silent before Temporal gives its runs to another. */
  leaseMs: number;
}

/** From the variables that Temporal's own tools read. A key or a certificate turns TLS on. */
export function credentialsIn(env: Environment): Credentials {
  const apiKey = env.TEMPORAL_API_KEY?.trim() || undefined;
  if (apiKey && !/^[!-~]+$/.test(apiKey))
    throw new LegatoError("usage", "TEMPORAL_API_KEY holds a space or a character that is not ASCII. Copy it again.");
  const [crt, key, serverRootCACertificate] = ["CLIENT_CERT", "CLIENT_KEY", "SERVER_CA_CERT"].map((name) =>
    pemIn(env, `TEMPORAL_TLS_${name}`),
  );
  if (Boolean(crt) !== Boolean(key))
    throw new LegatoError(
      "usage",
      "Set both TEMPORAL_TLS_CLIENT_CERT_PATH and TEMPORAL_TLS_CLIENT_KEY_PATH, or neither.",
    );
  const serverNameOverride = env.TEMPORAL_TLS_SERVER_NAME || undefined;
  const said = env.TEMPORAL_TLS?.toLowerCase();
  if (said && !["true", "1", "false", "0"].includes(said))
    throw new LegatoError("usage", "TEMPORAL_TLS must be true or false.");
  const isOn = said
    ? said === "true" || said === "1"
    : Boolean(apiKey ?? crt ?? serverRootCACertificate ?? serverNameOverride);
  return {
    apiKey,
    tls: isOn && { serverNameOverride, serverRootCACertificate, clientCertPair: crt && key && { crt, key } },
  };
}

function pemIn(env: Environment, prefix: string): Buffer | undefined {
  const [data, path] = [env[`${prefix}_DATA`], env[`${prefix}_PATH`]];
  let text: string | undefined;
  try {
    text = data || (path ? readFileSync(path, "utf8") : undefined);
  } catch (error) {
    throw new LegatoError("usage", `${prefix}_PATH cannot be read (${messageOf(error)}). Point it at a PEM file.`);
  }
  if (text === undefined) return undefined;
  const start = text.indexOf("-----BEGIN ");
  if (start >= 0) return Buffer.from(text.slice(start));
  throw new LegatoError("usage", `${prefix}_${data ? "DATA" : "PATH"} is not PEM. It must have a -----BEGIN line.`);
}

/** They are optional, and many times the size of Legato. */
export function requirePackages(command: string, names: string[]): void {
  const { resolve } = createRequire(import.meta.url);
  const packages = names.map((name) => `@temporalio/${name}`);
  try {
    for (const name of packages) resolve(name);
  } catch {
    const remedy = `Install them beside legato-runtime (with -g if that is global): npm install ${packages.join(" ")}`;
    throw new LegatoError("usage", `\`legato ${command}\` needs Temporal's packages. ${remedy}`);
  }
}
