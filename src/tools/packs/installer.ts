import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { digest } from "../../core/digest.ts";
import { LegatoError, messageOf } from "../../core/errors.ts";
import { parseObject } from "../../core/json.ts";
import { listOf, oneLine } from "../../core/text.ts";
import { stateFolder } from "../../system/state-folder.ts";
import type { LockEntry } from "../lock/entry.ts";
import type { Installer, InstallerOptions } from "../lock/installer.ts";
import { printable } from "../mcp/printable.ts";
import { packSource } from "./load.ts";
import { type Hashes, type PackPin, pinPack } from "./pin.ts";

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

  /** Names what differs from the entry. Nothing if the code is the same. */
  function changesSince(entry: LockEntry<PackPin>, { integrity, pin }: Awaited<ReturnType<typeof pinned>>) {
    const { files = {}, packages = {}, platform = {} }: Partial<PackPin> = entry.pin ?? {};
    const builds = Object.keys(pin.platform).filter((id) => id in platform && platform[id] !== pin.platform[id]);
    const inPackages = differences(packages, pin.packages).flatMap(([id, how]) => {
      const [before, after] = [packages[id], pin.packages[id] ?? ""];
      const was = how === "changed" && String(before).split(" ")[0];
      const now = after.split(" ").find((one) => one !== was);
      const [old, current] = was && now ? [filesOf(was), filesOf(now)] : [];
      if (!old || !current) return `${id} (${how})`;
      return differences(old as Hashes, current as Hashes).map(([path, change]) => `${path} in ${id} (${change})`);
    });
    const own = differences(files, pin.files).map(([path, how]) => `${path} (${how})`);
    const all = [...own, ...inPackages, ...builds.map((id) => `${id} (changed)`)];
    // The lists count as well as the hash, since they are what a reviewer was shown.
    if (all.length > 0) return printable(listOf(all), 2000);
    return integrity === entry.integrity ? undefined : "its integrity (changed)";
  }

  return {
    async fetch({ origin, previous }) {
      const found = await pinned(origin);
      const changes = previous && changesSince(previous, found);
      // Another kind of machine may have pinned builds that this one lacks.
      const platform = {
        ...(previous?.integrity === found.integrity && previous.pin?.platform),
        ...found.pin.platform,
      };
      const { version, integrity } = found;
      const notes = changes ? [`Its code differs: ${changes}.`] : [];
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
    describe({ pin }) {
      const [files, packages] = [pin?.files, { ...pin?.packages, ...pin?.platform }].map((all) =>
        Object.keys(all ?? {}),
      );
      return [`Its code is ${listOf([...(files ?? []), ...(packages ?? [])])}.`];
    },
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

function differences(before: Hashes, after: Hashes): [name: string, how: "new" | "gone" | "changed"][] {
  return Object.keys({ ...before, ...after })
    .filter((name) => before[name] !== after[name])
    .sort()
    .map((name) => [name, before[name] === undefined ? "new" : after[name] === undefined ? "gone" : "changed"]);
}
