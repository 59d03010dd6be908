import satisfies from "semver/functions/satisfies.js";
import intersects from "semver/ranges/intersects.js";
import maxSatisfying from "semver/ranges/max-satisfying.js";
import validRange from "semver/ranges/valid.js";
import { grouped } from "../../../core/text.ts";
import { refusal } from "../download.ts";
import { EXACT_VERSION, MOST_PACKAGES, PACKAGE_NAME, type Packages, type PinnedPackage } from "../pin.ts";
import { inParallel, type Manifest, type NpmRegistry, type Versions } from "./registry.ts";
import { shrinkwrappedIn } from "./shrinkwrap.ts";

const DEEPEST = 20;
const OLDEST_NODE = "^20.20";

type Preference = (version: string) => boolean;

/** A package in the tree. `folders` are the names on the way to it, each in the `node_modules` of the one before. */
interface Placed {
  folders: string[];
  pinned: PinnedPackage;
  manifest: Manifest;
}

interface Dependency {
  /** The name that it is imported by, which an `npm:` alias makes differ from `name`. */
  folder: string;
  name: string;
  range: string;
  isOptional: boolean;
  isPeer?: boolean;
}

/** Chooses a version and a folder for everything that a package needs, on any kind of machine. Runs no code. */
export async function resolveTree(registry: NpmRegistry, name: string, version: string) {
  const first = await layOut(registry, name, version, []);
  // Peers must share one copy, so the tree is laid out again with what they asked for in mind.
  const { tree, root } = first.unmetPeers.length > 0 ? await layOut(registry, name, version, first.unmetPeers) : first;
  const packages: Packages = Object.fromEntries([...tree].map(([path, { pinned }]) => [path, pinned]));
  const scripted = [...tree.values()].filter(({ manifest }) => manifest.hasInstallScript);
  return {
    packages: JSON.parse(JSON.stringify(packages)) as Packages,
    withInstallScripts: [...new Set(scripted.map(({ pinned }) => pinned.name))],
    deprecation: root.manifest.deprecated,
    /** The versions of Node that the package asks for, if this one is not among them. */
    otherNode: runsHere(root.manifest) ? undefined : root.manifest.engines?.node,
  };
}

async function layOut(registry: NpmRegistry, name: string, version: string, peers: Dependency[]) {
  const tree = new Map<string, Placed>();
  const unmetPeers: Dependency[] = [];
  /** The versions that the package's publisher tested it with, which come before newer ones. */
  let shrinkwrapped: string[] = [];

  /** Gives the package if it is new to the tree. */
  async function place(wanted: Dependency, from: string[]): Promise<Placed | undefined> {
    const versions = await registry.versionsOf(wanted.name);
    const range = validRange(wanted.range, true) ?? versions?.["dist-tags"]?.[wanted.range];
    const visible = nearest(tree, from, wanted.folder);
    if (range && visible?.pinned.name === wanted.name && satisfies(visible.pinned.version, range, true)) {
      if (!wanted.isOptional) visible.pinned = { ...visible.pinned, os: undefined, cpu: undefined };
      return undefined;
    }
    if (range && visible && wanted.isPeer) unmetPeers.push({ ...wanted, range });
    const isShrinkwrapped = (one: string) => shrinkwrapped.includes(`${wanted.name}@${one}`);
    const suitsPeers = (one: string) =>
      peers.every((peer) => peer.name !== wanted.name || satisfies(one, peer.range, true));
    const chosen = versions && range ? bestOf(versions, range, [isShrinkwrapped, suitsPeers]) : undefined;
    const manifest = chosen && versions?.versions[chosen];
    if (!manifest && wanted.isOptional) return undefined;
    if (!manifest) throw registry.lacks(wanted.name, wanted.range);

    // As in npm, a package goes to the top unless another version of it is in the way.
    const folders = visible ? [...from, wanted.folder] : [wanted.folder];
    if (tree.size >= MOST_PACKAGES || folders.length > DEEPEST)
      throw refusal(
        `${name} needs over ${grouped(MOST_PACKAGES)} packages, or nests them over ${DEEPEST} deep. Tell its publisher.`,
      );
    const machines = wanted.isOptional ? { os: manifest.os, cpu: manifest.cpu } : {};
    const integrity = registry.integrityOf(wanted.name, chosen, manifest);
    const placed = { folders, manifest, pinned: { name: wanted.name, version: chosen, integrity, ...machines } };
    tree.set(pathOf(folders), placed);
    return placed;
  }

  const root = (await place({ folder: name, name, range: version, isOptional: false }, [])) as Placed;
  if (root.manifest._hasShrinkwrap) shrinkwrapped = shrinkwrappedIn(await registry.tarball(root.pinned));
  // Level by level and in the order of names, so that the order in which answers arrive cannot change the tree.
  for (let level = [root]; level.length > 0; ) {
    const needs = level.flatMap((from) => dependenciesOf(from).map((wanted) => ({ wanted, from })));
    await inParallel(needs, ({ wanted }) => registry.versionsOf(wanted.name));
    level = [];
    for (const { wanted, from } of needs) {
      const placed = await place(wanted, from.folders);
      if (placed) level.push(placed);
    }
  }

  return { tree, root, unmetPeers };
}

function pathOf(folders: string[]): string {
  return folders.map((folder) => `node_modules/${folder}`).join("/");
}

/** What Node would find for `folder`, from the package at `from`. */
function nearest(tree: Map<string, Placed>, from: string[], folder: string): Placed | undefined {
  return (
    tree.get(pathOf([...from, folder])) ?? (from.length > 0 ? nearest(tree, from.slice(0, -1), folder) : undefined)
  );
}

/** The highest version that is left once each preference, in its turn, has ruled out what it can without ruling out all. */
function bestOf({ versions, "dist-tags": tags }: Versions, range: string, first: Preference[]): string | undefined {
  const preferences: Preference[] = [
    ...first,
    (version) => runsHere(versions[version]),
    (version) => !versions[version]?.deprecated,
    // A team shares the pin, and some of it may be on an older Node.
    (version) => intersects(nodeRangeOf(versions[version]), OLDEST_NODE, true),
    (version) => version === tags?.latest,
  ];
  let left = Object.keys(versions).filter((version) => EXACT_VERSION.test(version) && satisfies(version, range, true));
  for (const prefers of preferences) if (left.some(prefers)) left = left.filter(prefers);
  return maxSatisfying(left, range, true) ?? undefined;
}

function runsHere(manifest?: Manifest): boolean {
  return satisfies(process.versions.node, nodeRangeOf(manifest), true);
}

function nodeRangeOf(manifest?: Manifest): string {
  return validRange(manifest?.engines?.node ?? "*", true) ?? "*";
}

function dependenciesOf({ pinned, manifest }: Placed): Dependency[] {
  const { dependencies = {}, optionalDependencies = {}, peerDependencies = {}, peerDependenciesMeta } = manifest;
  const peers = Object.entries(peerDependencies).filter(([name]) => !peerDependenciesMeta?.[name]?.optional);
  const bundled = manifest.bundleDependencies ?? manifest.bundledDependencies;
  const inTarball = bundled === true ? Object.keys(dependencies) : bundled || [];
  const specifiers = Object.entries({ ...Object.fromEntries(peers), ...dependencies, ...optionalDependencies });
  return specifiers
    .filter(([folder]) => !inTarball.includes(folder))
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .map(([folder, specifier]) => {
      const alias = /^npm:(@?[^@]+)(?:@(.*))?$/s.exec(specifier);
      const [name, range] = alias ? [alias[1] as string, alias[2] ?? "*"] : [folder, specifier];
      const isTag = /^[a-z][\w.-]*$/i.test(range) && !/\.(tgz|tar|gz)$/i.test(range);
      if (
        PACKAGE_NAME.test(folder) &&
        PACKAGE_NAME.test(name) &&
        (isTag || (!/[:/\\]/.test(range) && validRange(range, true)))
      )
        return {
          folder,
          name,
          range,
          isOptional: Object.hasOwn(optionalDependencies, folder),
          isPeer: Object.hasOwn(peerDependencies, folder),
        };
      throw refusal(
        `${pinned.name}@${pinned.version} takes ${folder.slice(0, 80)} from ${specifier.slice(0, 120)}, which is no version in an npm registry and cannot be pinned. Tell its publisher.`,
      );
    });
}
