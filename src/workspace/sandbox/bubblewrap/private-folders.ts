import fs from "node:fs";
import { join, relative } from "node:path";
import { attempt } from "../../../system/errors.ts";
import { isInside } from "../../../system/paths.ts";
import type { Launch } from "../backend.ts";
import type { Caches } from "../caches.ts";
import { entriesOf, statOf } from "../host-paths.ts";
import { removeTree } from "../scratch.ts";

const mostStamps = 2000;

/** The folders that a session's commands have to themselves: `/tmp`, a home, and a layer over each package cache. */
export class PrivateFolders {
  /** Where each is shown, and where it really is. */
  private readonly places: [shown: string, real: string][];

  constructor(
    private readonly folder: string,
    home: string,
    private readonly caches: Caches,
  ) {
    const own = (name: string) => join(folder, name);
    this.places = [
      ["/dev/shm", own("shm")],
      ["/tmp", own("tmp")],
      ["/var/tmp", own("tmp")],
      [home, own("home")],
      ...caches.moved.map((shown, index): [string, string] => [shown, own(`moved-${index}`)]),
    ];
    if (fs.existsSync(own("home"))) return;
    const layers = caches.folders.map((_, index) => own(`cache-${index}`));
    for (const path of [...this.places.map(([, real]) => real), ...layers]) fs.mkdirSync(path, { recursive: true });
    caches.furnish((shown) => this.realPathOf(shown) ?? own("unused"));
  }

  mounts(): string[] {
    return this.places.flatMap(([shown, real]) => ["--bind", real, shown]);
  }

  /** What a command adds to a cache lasts for the session. Two mounts cannot share a top layer, so a job's does not. */
  cacheMounts({ readOnly, background }: Pick<Launch, "readOnly" | "background">): string[] {
    return this.caches.folders.flatMap(({ real, shown }, index) => {
      const layer = join(this.folder, `cache-${index}`);
      if (readOnly) return ["--overlay-src", real, "--overlay-src", layer, "--ro-overlay", shown];
      const upper = background ? fs.mkdtempSync(`${layer}-job-`) : layer;
      fs.mkdirSync(`${upper}-work`, { recursive: true });
      const lowers = background ? [real, layer] : [real];
      return [...lowers.flatMap((lower) => ["--overlay-src", lower]), "--overlay", upper, `${upper}-work`, shown];
    });
  }

  realPathOf(shown: string): string | undefined {
    const place = this.places.findLast(([folder]) => isInside(shown, folder));
    return place && join(place[1], relative(place[0], shown));
  }

  /**
   * Notes what is in `/tmp` and the home folder. The function returned removes what has been made there since, so that
   * a command can be run again. It does nothing and gives false if something older was changed or removed.
   */
  checkpoint(): () => Promise<boolean> {
    const before = this.stamps();
    return async () => {
      const now = this.stamps();
      if (!before || !now || [...before].some(([path, stamp]) => now.get(path) !== stamp)) return false;
      for (const [path, stamp] of now) {
        if (before.has(path)) continue;
        if (stamp === "folder") await removeTree(path);
        else attempt(() => fs.unlinkSync(path));
      }
      return true;
    };
  }

  /** Programs' own caches and logs are left out, since it does no harm to write those twice. */
  private stamps(): Map<string, string> | undefined {
    const stamps = new Map<string, string>();
    const tops = ["tmp", "home"].map((name) => join(this.folder, name));
    const folders = [...tops];
    for (const folder of folders) {
      for (const entry of entriesOf(folder)) {
        if (tops.includes(folder) && /^\.|-cache/.test(entry.name)) continue;
        if (stamps.size > mostStamps) return undefined;
        const path = join(folder, entry.name);
        const stat = entry.isFile() ? statOf(path) : undefined;
        stamps.set(path, entry.isDirectory() ? "folder" : `${stat?.ino} ${stat?.size} ${stat?.mtimeMs}`);
        if (entry.isDirectory()) folders.push(path);
      }
    }
    return stamps;
  }
}
