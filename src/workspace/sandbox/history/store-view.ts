import fs from "node:fs";
import { join } from "node:path";
import { historyWords } from "../../../core/wording/commands.ts";
import { realPath } from "../../../system/paths.ts";
import { statOf } from "../host-paths.ts";
import { loosePath, type ObjectStore } from "./object-store.ts";

/** A hidden path at which a blob has stood. */
export interface Name {
  path: string;
  /** As its repository names it. */
  inner?: string;
  hiding: "by name" | "on purpose";
}

/** What one command finds in place of an `objects` folder that holds hidden blobs. */
export interface StoreView {
  folder: string;
  /** Its `pack` folder is read-only, and has only these. A partial clone's are `promised` by its remote. */
  packs: { base: string; isPromised: boolean }[];
  /** Those of them that hold the stand-ins. */
  standIns: string[];
  /** Files that hold one hidden blob each. */
  masked: string[];
  /** An empty file to show in their place, since one that cannot be read would break `grep -r` and `tar`. */
  blank: string;
}

/** The large packs leave out every hidden blob, so that they serve all commands, whichever blobs one may read. */
export async function viewOf(store: ObjectStore, hidden: string[], withheld: Map<string, Name[]>): Promise<StoreView> {
  const own = hidden.filter((id) => withheld.has(id));
  const standIns = await store.standIns(own, historyWords.standIn);
  const packs = standIns.map((base) => ({ base, isPromised: false }));
  const loose = own.filter((id) => store.loose.has(id)).map((id) => loosePath(store.folder, id));
  const masked = [...loose, ...(await largeFilesOf(store, own))];
  for (const pack of store.packs) {
    const inside = hidden.filter((id) => pack.has(id));
    const shown = inside.filter((id) => !withheld.has(id));
    const isClean = shown.length === inside.length;
    const bases = isClean
      ? [pack.base]
      : [...(await store.partOf(pack, "without", inside)), ...(await store.partOf(pack, "only", shown))];
    packs.push(...bases.map((base) => ({ base, isPromised: statOf(`${pack.base}.promisor`) !== undefined })));
  }
  const blank = join(store.cache, "blank");
  fs.appendFileSync(blank, "");
  return { folder: store.folder, packs, standIns, masked, blank };
}

/** With git-lfs a blob only points to the file that holds the contents. */
async function largeFilesOf(store: ObjectStore, ids: string[]): Promise<string[]> {
  const folder = join(store.folder, "../lfs/objects");
  const pointers = statOf(folder) ? await store.texts(ids, 1024) : new Map<string, string>();
  return [...pointers.values()]
    .flatMap((text) => /^oid sha256:([0-9a-f]{64})$/m.exec(text)?.[1] ?? [])
    .map((id) => join(folder, id.slice(0, 2), id.slice(2, 4), id))
    .filter((file) => statOf(file) && realPath(file) === file);
}
