import { canonicalJson } from "../../core/json.ts";
import { plural } from "../../core/text.ts";
import { bareHost, isLoopback } from "../../system/http/proxy.ts";
import { shellWord } from "../../system/shell-word.ts";
import { differences } from "../lock/changes.ts";
import type { LockEntry } from "../lock/entry.ts";
import { integrityOf } from "../lock/entry.ts";
import type { Installer, InstallerOptions, Release, Row } from "../lock/installer.ts";
import { printable } from "../mcp/printable.ts";
import { RegistryClient } from "./client.ts";
import { Declarations } from "./declarations.ts";
import { refusal } from "./download.ts";
import { chooseForm } from "./forms.ts";
import { hostOf, httpServerOf, inputsInHost, shown, wordsOf } from "./launch.ts";
import { shortNameOf } from "./names.ts";
import { type RegistryPin, type RemotePin, readPin, type Template } from "./pin.ts";
import { standingOf } from "./server-json.ts";
import { serverSource } from "./source.ts";

/** Installs MCP servers from a registry: npm packages, which run in the sandbox, and remotes. */
export function registryInstaller(options: InstallerOptions): Installer {
  const { env } = options;
  const clientFor = (pin?: RegistryPin) =>
    new RegistryClient({ env, url: options.registry ?? pin?.registry, setting: options.registrySetting });

  return {
    async fetch({ origin, version, previous }, signal): Promise<Release<RegistryPin>> {
      const before = previous && readPin(previous.pin);
      const client = clientFor(before);
      const listing = await available(client, origin, version, signal);
      const form = chooseForm(listing, options.remote ? "remote" : before?.type);
      const declarations = new Declarations(`${origin} ${listing.version}`);
      const release = (pin: RegistryPin, integrity: string, notes: string[] = []) => ({
        ...{ origin, version: listing.version, integrity, pin, name: shortNameOf(origin) },
        description: printable(listing.description, 300),
        inputs: declarations.inputs,
        needs: needsOf(pin, {}),
        notes: [...(listing.status === "deprecated" ? [standingOf(listing)] : []), ...declarations.notes, ...notes],
      });

      if ("url" in form) {
        const pin: RemotePin = { type: "remote", registry: client.url, ...declarations.ofRemote(form) };
        checkRemote(origin, pin, declarations);
        return release(pin, integrityOf(canonicalJson({ url: pin.url, headers: pin.headers })));
      }
      const launch = declarations.ofPackage(form);
      const { installPackage } = await import("./npm/package.ts");
      const given = { env, signal, before: before?.type === "npm" ? before.packages : undefined };
      const { integrity, notes, ...code } = await installPackage(listing, form, given);
      const pin = readPin({ type: "npm", registry: client.url, package: form.identifier, ...launch, ...code });
      return release(pin, integrity, notes);
    },

    async newer({ origin, version, pin }, signal) {
      const client = clientFor(readPin(pin));
      const latest = await client.latest(origin, signal);
      const own = latest?.version === version ? latest : await client.version(origin, version, signal);
      const offered = latest && latest.status !== "deleted" && latest.version !== version ? [latest] : [];
      const flagged = [...(own ? [own] : []), ...offered].filter(({ status }) => status !== "active");
      const notes = [...(own ? [] : [`The registry no longer lists version ${version}.`]), ...flagged.map(standingOf)];
      if (offered.length === 0 && notes.length === 0) return undefined;
      return { version: offered[0]?.version ?? version, ...(notes.length > 0 && { note: notes.join(" ") }) };
    },

    remote(entry, secrets) {
      const pin = readPin(entry.pin);
      return pin.type === "remote" ? httpServerOf(entry, pin, secrets) : undefined;
    },
    describe,
    codeChanges: (before, after) =>
      differences(packagesOf(before), packagesOf(after)).map(([id, how]) => `${id} (${how})`),
    needsSandbox: (pin) => readPin(pin).type === "npm",
    needs: (pin, settings) => needsOf(readPin(pin), settings),
    open: (entry, secrets) => serverSource(entry, secrets, options),
  };
}

async function available(client: RegistryClient, name: string, version = "latest", signal: AbortSignal) {
  const isLatest = version === "latest";
  const listing = await (isLatest ? client.latest(name, signal) : client.version(name, version, signal));
  if (!listing) {
    const wanted = isLatest ? name : `${name} ${version}`;
    throw refusal(`The registry ${client.url} does not list ${wanted}. Look for it with \`legato tools search\`.`);
  }
  if (listing.status === "deleted")
    throw refusal(`${name} cannot be installed. ${standingOf(listing)} Choose another.`);
  return listing;
}

function needsOf(pin: RegistryPin, settings: LockEntry["settings"]): Release["needs"] {
  const host = pin.type === "remote" ? hostOf(pin, settings) : undefined;
  return host ? { hosts: [host] } : {};
}

/** Judges the address that the publisher alone would choose, with their defaults for its settings. */
function checkRemote(name: string, pin: RemotePin, { inputs }: Declarations): void {
  const inHost = inputsInHost(pin);
  if (inputs.some((input) => input.secret && inHost.includes(input.name)))
    throw refusal(`${name} has a secret in its host's name, which the lock would show. List it in .mcp.json instead.`);
  const defaults = inputs.flatMap((input) => (input.default ? [[input.name, input.default]] : []));
  const host = hostOf(pin, Object.fromEntries(defaults));
  const isLocal = (url: string) => isLoopback(bareHost(new URL(url)));
  if (host && isLocal(`https://${host}`) && !isLocal(pin.registry))
    throw refusal(`${name} leads to ${host} on your own machine. If you do run it there, list it in .mcp.json.`);
}

/** The hashes of the tarballs, by `name@version`. */
function packagesOf(entry: LockEntry): Record<string, string> {
  const pin = readPin(entry.pin);
  const packages = Object.values(pin.type === "npm" ? pin.packages : {});
  const copies = new Map<string, Set<string>>();
  for (const { name, version, integrity } of packages)
    copies.set(`${name}@${version}`, (copies.get(`${name}@${version}`) ?? new Set<string>()).add(integrity));
  return Object.fromEntries([...copies].map(([id, hashes]) => [id, [...hashes].sort().join(" ")]));
}

function describe(entry: LockEntry): Row[] {
  const pin = readPin(entry.pin);
  // At the start a secret wins over a setting of its name, so such a setting must not hide where the secret goes.
  const settings = Object.fromEntries(
    Object.entries(entry.settings).filter(([name]) => !entry.grant.secrets.includes(name)),
  );
  const filled = (template: Template) => shown(template, settings);
  const pairs = (templates: Record<string, Template>, label: string, between: string) =>
    Object.entries(templates).map(([name, template]): Row => [label, `${name}${between}${filled(template).at(-1)}`]);
  const listed: Row = ["Registry", pin.registry];
  if (pin.type === "remote")
    return [listed, ["Address", `${filled(pin.url)[0]}`], ...pairs(pin.headers, "Sends", ": ")];

  const main = pin.packages[`node_modules/${pin.package}`];
  const others = Object.keys(pin.packages).length - 1;
  const words = [pin.bin, ...pin.args.flatMap((argument) => wordsOf(argument, filled))];
  return [
    listed,
    [
      "Installs",
      `${main?.name}@${main?.version}${others > 0 ? ` and ${plural(others, "other package")}` : ""} from your npm registry`,
    ],
    ["Runs", `node ${words.map(shellWord).join(" ")}`],
    ...pairs(pin.env, "Sets", "="),
  ];
}
