export interface Endpoint {
  host: string;
  port?: number;
}

/** `name`, `name:port`, `[v6]:port` or a bare IPv6 address, in the one spelling that a URL would give it. */
export function endpointOf(text: string): Endpoint {
  const [, name = text, port] = /^(\[.*\]|[^:]*):(\d+)$/.exec(text) ?? [];
  const host = canonicalHost(name) ?? name.toLowerCase();
  return port === undefined ? { host } : { host, port: Number(port) };
}

export function endpointText({ host, port }: Endpoint): string {
  if (port === undefined) return host;
  return host.includes(":") ? `[${host}]:${port}` : `${host}:${port}`;
}

function canonicalHost(name: string): string | undefined {
  const url = `http://${name.includes(":") && !name.startsWith("[") ? `[${name}]` : name}`;
  if (/[/@?#\\\s]/.test(name) || !URL.canParse(url)) return undefined;
  const host = new URL(url).hostname.replace(/^\[|\]$|\.$/g, "");
  const [, high, low] = /^::ffff:([\da-f]+):([\da-f]+)$/.exec(host) ?? [];
  if (high === undefined || low === undefined) return host;
  // An IPv4 address written as IPv6 reaches the same machine.
  return [high, low].flatMap((half) => [Number.parseInt(half, 16) >> 8, Number.parseInt(half, 16) & 255]).join(".");
}

function patternOf(pattern: string) {
  const subdomains = pattern.startsWith("*.");
  return { subdomains, ...endpointOf(subdomains ? pattern.slice(2) : pattern) };
}

export function hostPatternProblem(pattern: string): string | undefined {
  const { host, port = 1 } = patternOf(pattern);
  if (port < 1 || port > 65_535) return "has a port outside 1 to 65535";
  if (host === "*" && !pattern.startsWith("*.")) return undefined;
  if (/^[\w.:-]+$/.test(host) && !host.startsWith(".") && canonicalHost(host)) return undefined;
  return "is not a host. Write a name, *.domain or an IP address, with an optional :port and no scheme or path";
}

/** A call that names no port may use any, so a pattern with a port matches it only where `may` is enough. */
export function hostMatcher(patterns: string[], certainty: "may" | "surely"): (endpoint: Endpoint) => boolean {
  const parsed = patterns.map(patternOf);
  return ({ host, port }) =>
    parsed.some(
      (pattern) =>
        (pattern.subdomains ? host.endsWith(`.${pattern.host}`) : pattern.host === "*" || pattern.host === host) &&
        (pattern.port === undefined || pattern.port === port || (port === undefined && certainty === "may")),
    );
}
