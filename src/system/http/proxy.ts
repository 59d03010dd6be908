import { BlockList, isIP } from "node:net";
import type { Environment } from "../../core/environment.ts";
import { LegatoError } from "../../core/errors.ts";

/** The proxy that the environment names for this address, if any. Loopback is always reached directly. */
export function proxyFor(target: URL, env: Environment): URL | undefined {
  const host = bareHost(target);
  if (isLoopback(host)) return undefined;
  const port = target.port || (target.protocol === "https:" ? "443" : "80");
  const exemptions = (env.no_proxy || env.NO_PROXY || "").toLowerCase().split(/[\s,]+/);
  if (exemptions.some((exemption) => exempts(exemption, host, port))) return undefined;

  const scheme = target.protocol.slice(0, -1);
  const variable = [`${scheme}_proxy`, `${scheme.toUpperCase()}_PROXY`].find((name) => env[name]?.trim());
  const value = variable && env[variable]?.trim();
  if (!value) return undefined;
  const address = value.includes("://") ? value : `http://${value}`;
  if (!/^https?:/i.test(address) || !URL.canParse(address)) {
    throw new LegatoError("usage", `${variable} is not an HTTP or HTTPS proxy address. Correct it, or unset it.`);
  }
  return new URL(address);
}

export function proxyHeaders(proxy: URL): Record<string, string> {
  if (!proxy.username && !proxy.password) return {};
  const login = `${proxy.username}:${proxy.password}`;
  const bytes = login.replace(/%([\da-f]{2})/gi, (_, hex: string) => String.fromCharCode(Number.parseInt(hex, 16)));
  return { "proxy-authorization": `Basic ${Buffer.from(bytes, "latin1").toString("base64")}` };
}

/** The host without the brackets of an IPv6 address. */
export function bareHost(url: URL): string {
  return url.hostname.replace(/^\[|\]$/g, "");
}

export function isLoopback(host: string): boolean {
  return /(^|\.)localhost\.?$|^(127(\.\d+){3}|0\.0\.0\.0|::1|::ffff:7f[\da-f]{2}:[\da-f]+)$/.test(host);
}

function exempts(exemption: string, host: string, port: string): boolean {
  if (exemption === "*" || exemption === host) return true;
  const [, network, bits] = /^(.+)\/(\d+)$/.exec(exemption) ?? [];
  if (network) return inSubnet(host, network, Number(bits));
  const [, name, onlyPort] = /^\*?\.?\[?(.+?)\]?(?::(\d+))?$/.exec(exemption) ?? [];
  return name !== undefined && (host === name || host.endsWith(`.${name}`)) && (!onlyPort || onlyPort === port);
}

function inSubnet(host: string, network: string, bits: number): boolean {
  const version = isIP(network);
  if (version === 0 || isIP(host) !== version || bits > (version === 4 ? 32 : 128)) return false;
  const family = version === 4 ? "ipv4" : "ipv6";
  const subnet = new BlockList();
  subnet.addSubnet(network, bits, family);
  return subnet.check(host, family);
}

/** Whoever can alter plain HTTP on its way could read a token, or choose what comes back. */
export function isSecure(url: URL): boolean {
  return url.protocol === "https:" || (url.protocol === "http:" && isLoopback(bareHost(url)));
}
