import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { digest } from "../../core/digest.ts";
import { LegatoError, messageOf } from "../../core/errors.ts";
import { parseObject } from "../../core/json.ts";
import { listOf, oneLine } from "../../core/text.ts";
import { stateFolder } from "../../system/state-folder.ts";
import { differences } from "../lock/changes.ts";
import type { LockEntry } from "../lock/entry.ts";
import type { Installer, InstallerOptions } from "../lock/installer.ts";
import { printable } from "../mcp/printable.ts";
import { packSource } from "./load.ts";
import { type PackPin, pinPack } from "./pin.ts";

const COMPUTED = "The scripts in the folders that it names are pinned, and any others are not.";

type Pinned = Pick<LockEntry<PackPin>, "integrity" | "pin">;

/** A pack's code is already on this machine, so fetching it only pins it. */
export function packInstaller({ root, env, pack, required, acceptCommand }: InstallerOptions): Installer<PackPin> {
  // The lock has one hash for a package. The hashes of its files are kept here, only to name the one that changed.
  const listFile = (integrity: string) => join(stateFolder(env), "tools", "packages", `${digest(integrity)}.json`);
  const filesOf = (integrity: string) =>
    existsSync(listFile(integrity)) ? parseObject(readFileSync(listFile(integrity), "utf8")) : undefined;

  async function pinned(origin: string) {
    const found = await pinPack(origin, root).catch((error) => {
      const cause = oneLine(messageOf(error), 300).replace(/\.$/, "");
      throw new LegatoError("usage", `The tool pack ${origin} cannot be loaded: ${cause}.`);
    });
    try {
      for (const [integrity, files] of found.contents) {
        if (existsSync(listFile(integrity))) continue;
        mkdirSync(dirname(listFile(integrity)), { recursive: true, mode: 0o700 });
        writeFileSync(listFile(integrity), JSON.stringify(files));
      }
    } catch {
      // A change is then named by its package alone.
    }
    return found;
  }

  function codeChanges(before: Pinned, after: Pinned): string[] {
    const [was, now] = [listsOf(before), listsOf(after)];
    const inPackages = differences(was.packages, now.packages).flatMap(([id, how]) => {
      const oldHash = how === "changed" && String(was.packages[id]).split(" ")[0];
      const newHash = String(now.packages[id])
        .split(" ")
        .find((one) => one !== oldHash);
      const [old, current] = oldHash && newHash ? [filesOf(oldHash), filesOf(newHash)] : [];
      if (!old || !current) return `${id} (${how})`;
      return differences(old, current).map(([path, change]) => `${path} in ${id} (${change})`);
    });
    // A build for another kind of machine may come or go, but one that is pinned may not change, even in its version.
    const nameOf = (id: string) => id.slice(0, id.lastIndexOf("@"));
    const pinnedBuilds = Object.keys(was.platform).map(nameOf);
    const builds = differences(was.platform, now.platform).filter(
      ([id, how]) => how !== "gone" && pinnedBuilds.includes(nameOf(id)),
    );
    const named = ([name, how]: string[]) => `${name} (${how})`;
    return [...differences(was.files, now.files).map(named), ...inPackages, ...builds.map(named)];
  }

  /** Names what differs from the entry. Nothing if the code is the same. */
  function changesSince(entry: Pinned, found: Pinned) {
    const changes = codeChanges(entry, found);
    // The lists count as well as the hash, since they are what a reviewer was shown.
    if (changes.length > 0) return printable(listOf(changes), 2000);
    return found.integrity === entry.integrity ? undefined : "its integrity (changed)";
  }

  return {
    async fetch({ origin, previous }) {
      const found = await pinned(origin);
      // Another kind of machine may have pinned builds that this one lacks.
      const platform = {
        ...(previous?.integrity === found.integrity && previous.pin?.platform),
        ...found.pin.platform,
      };
      const { version, integrity } = found;
      const notes = found.computing.map((file) => `${file} computes the name of an import. ${COMPUTED}`);
      return {
        name: origin,
        origin,
        version,
        integrity,
        pin: { ...found.pin, platform },
        inputs: [],
        needs: {},
        notes,
      };
    },
    async newer(entry) {
      const found = await pinned(entry.origin);
      const changes = changesSince(entry, found);
      return changes === undefined ? undefined : { version: found.version, note: `Its code differs: ${changes}.` };
    },
    describe(entry) {
      const { files, packages, platform } = listsOf(entry);
      return [["Code", listOf(Object.keys({ ...files, ...packages, ...platform }))]];
    },
    codeChanges,
    open(entry) {
      const source = packSource(entry.origin, root, { env, required, ...pack });
      const remedy = `Read the change, then run \`${acceptCommand}\` to accept it.`;
      const check = async () => {
        const changes = changesSince(entry, await pinned(entry.origin));
        return changes && `The tool pack ${entry.origin} is held, since its code differs: ${changes}. ${remedy}`;
      };
      let checking: Promise<string | undefined> | undefined;
      let reported: string | undefined;
      return {
        async list(signal) {
          checking ??= check().catch(messageOf);
          const problem = await checking;
          const listing = problem
            ? { tools: [], problems: problem === reported ? [] : [problem], missing: [problem] }
            : await source.list(signal);
          reported = problem;
          // The next run tries a required pack again, and what it then loads must be checked again.
          if (required && listing.tools.length === 0) checking = undefined;
          return listing;
        },
        close: () => source.close(),
      };
    },
  };
}

/** Anyone may have edited the lock, so a list may be missing. */
function listsOf({ pin }: Pinned): PackPin {
  return { files: pin?.files ?? {}, packages: pin?.packages ?? {}, platform: pin?.platform ?? {} };
}
