import { readFileSync } from "node:fs";
import { join, posix } from "node:path";
import { digest } from "../../../core/digest.ts";
import type { Environment } from "../../../core/environment.ts";
import { isObject, type JsonObject, parseObject } from "../../../core/json.ts";
import { isFile } from "../../../system/paths.ts";
import { stateFolder } from "../../../system/state-folder.ts";
import { printable } from "../../mcp/printable.ts";
import { refusal } from "../download.ts";
import { EXACT_VERSION, isPlainPath, PACKAGE_NAME, type Packages, type PinnedPackage } from "../pin.ts";
import type { Listing, Package } from "../server-json.ts";
import { NpmConfig, PUBLIC_NPM } from "./config.ts";
import { NpmRegistry } from "./registry.ts";
import { resolveTree } from "./resolve.ts";
import { InstalledTree } from "./tree.ts";
import { unpackAll } from "./unpack.ts";

/** Downloads a tree that is already pinned. */
export function installPinned(tree: InstalledTree, env: Environment, signal: AbortSignal): Promise<void> {
  const registry = new NpmRegistry(new NpmConfig(env), signal);
  return tree.install((code, packages) => unpackAll(registry, code, packages));
}

/** Installs the package that a `server.json` names. `before` is kept if it is a tree of that same version. */
export async function installPackage(
  listing: Listing,
  declared: Package,
  { env, before, signal }: { env: Environment; before?: Packages; signal: AbortSignal },
) {
  const registry = new NpmRegistry(new NpmConfig(env), signal);
  const [name, version] = [declared.identifier, declared.version ?? listing.version];
  if (!PACKAGE_NAME.test(name) || !EXACT_VERSION.test(version)) {
    throw refusal(
      `${listing.name} names ${name.slice(0, 120)} at ${version.slice(0, 120)}, which is not one exact version of an npm package. Tell its publisher.`,
    );
  }
  checkRegistry(declared, registry.config);

  const path = `node_modules/${name}`;
  const isKept = before !== undefined && before[path]?.version === version;
  const resolved = isKept ? undefined : await resolveTree(registry, name, version);
  const packages = resolved?.packages ?? (before as Packages);
  const { fileSha256 } = declared;
  if (fileSha256 && digest(await registry.tarball(packages[path] as PinnedPackage)) !== fileSha256.toLowerCase())
    throw refusal(`${name}@${version} does not have the hash that ${listing.name} gives for it. Tell its publisher.`);

  const tree = new InstalledTree(stateFolder(env), packages);
  const scriptIn = (code: string) => scriptOf(join(code, path), `${name}@${version}`, listing.name);
  const wasInstalled = tree.exists;
  let integrity = wasInstalled ? await tree.integrity().catch(() => tree.remove()) : undefined;
  const isRepair = wasInstalled && !integrity;
  if (!integrity) {
    await tree.install(async (code, wanted) => {
      await unpackAll(registry, code, wanted);
      // A package that is refused here is not left on the machine.
      scriptIn(code);
    });
    integrity = await tree.integrity();
  }

  const scripted = printable(resolved?.withInstallScripts.join(", ") ?? "", 200);
  const notes = [
    isRepair && "Its code on this machine had been changed, and has been installed afresh.",
    resolved?.otherNode &&
      `It asks for Node ${printable(resolved.otherNode, 60)}, and may not work on ${process.versions.node}.`,
    scripted && `The install scripts of ${scripted} were not run. It may not work without them.`,
    resolved?.deprecation && `Its npm package is deprecated: ${printable(resolved.deprecation, 200)}`,
  ];
  return {
    packages,
    bin: scriptIn(tree.code),
    integrity,
    notes: notes.filter((note): note is string => Boolean(note)),
  };
}

/** A publisher's registry is never contacted. Nor is its package looked for elsewhere, where anyone may hold the name. */
function checkRegistry({ identifier, registryBaseUrl }: Package, config: NpmConfig): void {
  if (!registryBaseUrl) return;
  const address = registryBaseUrl.replace(/\/*$/, "/");
  if ([PUBLIC_NPM, config.registryOf(identifier).href].includes(address)) return;
  const key = identifier.startsWith("@") ? `${identifier.split("/")[0]}:registry` : "registry";
  throw refusal(
    `${identifier} is published at ${address.slice(0, 200)}, which is not your npm registry. If you trust that one, set ${key} to it in ~/.npmrc.`,
  );
}

/** The script that npx would run, once the package has been found to claim the server's name. */
function scriptOf(folder: string, id: string, serverName: string): string {
  const file = join(folder, "package.json");
  const manifest = (isFile(file) && parseObject(readFileSync(file, "utf8").replace(/^\ufeff/, ""))) || {};
  if (manifest.mcpName !== serverName) {
    const claim = typeof manifest.mcpName === "string" ? `is ${manifest.mcpName.slice(0, 200)}` : "is missing";
    throw refusal(
      `${id} does not claim to be ${serverName}: the mcpName in its package.json ${claim}. Tell the registry's owner.`,
    );
  }
  const bin = posix.normalize(binOf(manifest) ?? ".");
  if (!isPlainPath(bin) || !isFile(join(folder, bin)))
    throw refusal(`${id} does not name one program of its own under "bin". Tell its publisher.`);
  const start = readFileSync(join(folder, bin)).toString("latin1", 0, 200);
  if (/^#!(?!.*\b(node|bun)\b)/.test(start) || start.includes("\0"))
    throw refusal(`The program of ${id} is not a Node script. Set it up yourself in .mcp.json.`);
  return bin;
}

function binOf({ bin, name }: JsonObject): string | undefined {
  const scripts = isObject(bin) ? [...new Set(Object.values(bin))] : [bin];
  const script = scripts.length > 1 && isObject(bin) ? bin[String(name).replace(/^@.*\//, "")] : scripts[0];
  return typeof script === "string" ? script : undefined;
}
