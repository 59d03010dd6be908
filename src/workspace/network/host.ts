import { authorityOf, bracketed, normaliseHost } from "../../policy/host-names.ts";

export interface Endpoint {
  /** As `normaliseHost` gives it. */
  host: string;
  port: number;
}

/** Reads `host:port`, as a CONNECT request gives it. */
export function parseAuthority(authority: string): Endpoint | undefined {
  const [, host, port] = /^(\[.*\]|[^:]*):(\d{1,5})$/.exec(authority) ?? [];
  return host === undefined ? undefined : endpoint(host, Number(port));
}

/** Where an http or https URL leads. */
export function endpointOf(url: URL): Endpoint | undefined {
  return endpoint(url.hostname, Number(url.port || (url.protocol === "https:" ? 443 : 80)));
}

/** The Host header for an endpoint. */
export function hostHeader(target: Endpoint, protocol: string): string {
  return target.port === (protocol === "https:" ? 443 : 80) ? bracketed(target.host) : authorityOf(target);
}

function endpoint(written: string, port: number): Endpoint | undefined {
  const host = normaliseHost(written);
  return host && port >= 1 && port <= 65_535 ? { host, port } : undefined;
}
