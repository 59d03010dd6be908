import { isIPv6 } from "node:net";

const LONGEST_NAME = 253;

/**
 * The one spelling by which policy knows a host: a lower-case ASCII name without a final dot, or a bare IP address.
 * Undefined if it is no host.
 */
export function normaliseHost(written: string): string | undefined {
  const host = isIPv6(written) ? `[${written}]` : written;
  // The URL parser would drop these, or take them for the end of the host.
  if (/[\s\p{Cc}/\\?#@]/u.test(host) || (host.includes(":") && !/^\[.*\]$/.test(host))) return undefined;
  if (!URL.canParse(`http://${host}`)) return undefined;
  const { hostname } = new URL(`http://${host}`);
  if (hostname.startsWith("[")) return embeddedIPv4(hostname.slice(1, -1), "::ffff:") ?? hostname.slice(1, -1);
  const name = hostname.replace(/\.$/, "");
  return name.length <= LONGEST_NAME && /^[\w-]+(\.[\w-]+)*$/.test(name) ? name : undefined;
}

/** The IPv4 address that follows `prefix` in an IPv6 address, which is in its shortest form. */
export function embeddedIPv4(address: string, prefix: string): string | undefined {
  const groups = address.startsWith(prefix) ? /^(\w+):(\w+)$/.exec(address.slice(prefix.length))?.slice(1) : undefined;
  return groups
    ?.map((group) => Number.parseInt(group, 16))
    .flatMap((group) => [group >> 8, group & 0xff])
    .join(".");
}

export function authorityOf({ host, port }: { host: string; port: number }): string {
  return `${bracketed(host)}:${port}`;
}

export const bracketed = (host: string) => (host.includes(":") ? `[${host}]` : host);
