import { BlockList, isIPv4, isIPv6 } from "node:net";
import { embeddedIPv4 } from "../../policy/host-names.ts";

export type AddressKind =
  "public" | "loopback" | "private" | "link-local" | "carrier-grade NAT" | "multicast" | "IPv4-mapped" | "reserved";

type Ranges = readonly (readonly [AddressKind, ...subnets: string[]])[];

/** After IANA's registries of special-purpose addresses. The first match counts, and the rest is reserved. */
const IPV4: Ranges = [
  ["loopback", "127.0.0.0/8"],
  ["private", "10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16"],
  ["link-local", "169.254.0.0/16"],
  ["carrier-grade NAT", "100.64.0.0/10"],
  ["multicast", "224.0.0.0/4"],
  ["reserved", "0.0.0.0/8", "192.0.0.0/24", "192.88.99.0/24", "198.18.0.0/15", "240.0.0.0/4"],
  // For documentation.
  ["reserved", "192.0.2.0/24", "198.51.100.0/24", "203.0.113.0/24"],
  // Azure's channel to a virtual machine's host, which only looks public.
  ["reserved", "168.63.129.16/32"],
  ["public", "0.0.0.0/0"],
];

const IPV6: Ranges = [
  ["loopback", "::1/128"],
  ["IPv4-mapped", "::ffff:0:0/96"],
  ["private", "fc00::/7", "fec0::/10"],
  ["link-local", "fe80::/10"],
  ["multicast", "ff00::/8"],
  // Teredo and 6to4 are among these, and can carry any IPv4 address.
  ["reserved", "2001::/23", "2001:db8::/32", "2002::/16", "3fff::/20"],
  ["public", "2000::/3"],
];

/** Anything that is no IP address counts as reserved. */
export function addressKind(address: string): AddressKind {
  if (isIPv4(address)) return kindIn(IPV4, address, "ipv4");
  if (!isIPv6(address)) return "reserved";
  if (address.includes("%")) return "link-local";
  // On an IPv6-only network, every IPv4 host is reached through this NAT64 prefix.
  const translated = embeddedIPv4(new URL(`http://[${address}]`).hostname.slice(1, -1), "64:ff9b::");
  if (translated) return addressKind(translated) === "public" ? "public" : "reserved";
  return kindIn(IPV6, address, "ipv6");
}

function kindIn(ranges: Ranges, address: string, family: "ipv4" | "ipv6"): AddressKind {
  const match = ranges.find(([, ...subnets]) => {
    const list = new BlockList();
    for (const [network = "", bits] of subnets.map((subnet) => subnet.split("/"))) {
      list.addSubnet(network, Number(bits), family);
    }
    return list.check(address, family);
  });
  return match?.[0] ?? "reserved";
}
