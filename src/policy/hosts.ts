import { isIP } from "node:net";
import { authorityOf, normaliseHost } from "./host-names.ts";

/** What a tool declares or a pattern names, which need not give a port. */
export interface Destination {
  host: string;
  port?: number;
}

/** Reads `name`, `name:port`, `[v6]:port` or a bare IPv6 address. */
export function parseDestination(text: string): Destination {
  const [, name = text, port] = /^(\[.*\]|[^:]*):(\d+)$/.exec(text) ?? [];
  const host = normaliseHost(name) ?? name.toLowerCase();
  return port === undefined ? { host } : { host, port: Number(port) };
}

export function destinationText({ host, port }: Destination): string {
  return port === undefined ? host : authorityOf({ host, port });
}

function patternOf(pattern: string) {
  const subdomains = pattern.startsWith("*.");
  return { subdomains, ...parseDestination(subdomains ? pattern.slice(2) : pattern) };
}

/** No wildcard may cover an address: listing one is what lets a name lead to a private network. */
export function hostPatternProblem(pattern: string): string | undefined {
  const { subdomains, host, port = 1 } = patternOf(pattern);
  if (port < 1 || port > 65_535) return "has a port outside 1 to 65535";
  if (normaliseHost(host) && !(subdomains && isIP(host))) return undefined;
  return "is not a host. Write a name, *.domain or an IP address, with an optional :port and no scheme or path";
}

/** A call that names no port may use any, so a pattern with a port matches it only where `may` is enough. */
export function hostMatcher(patterns: string[], certainty: "may" | "surely"): (destination: Destination) => boolean {
  const parsed = patterns.map(patternOf);
  return ({ host, port }) =>
    parsed.some(
      (pattern) =>
        (pattern.subdomains ? host.endsWith(`.${pattern.host}`) : pattern.host === host) &&
        (pattern.port === undefined || pattern.port === port || (port === undefined && certainty === "may")),
    );
}
