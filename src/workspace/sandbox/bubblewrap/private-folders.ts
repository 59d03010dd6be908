import fs from "node:fs";
import { join, relative } from "node:path";
import { isInside } from "../../../system/paths.ts";
import type { Launch } from "../backend.ts";
import type { Caches } from "../caches.ts";
import { entriesOf } from "../host-paths.ts";
import { removeTree } from "../scratch.ts";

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
    const layers = caches.folders.flatMap((_, index) => [own(`cache-${index}`), own(`cache-${index}-work`)]);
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
      if (!readOnly && !background) return ["--overlay-src", real, "--overlay", layer, `${layer}-work`, shown];
      return ["--overlay-src", real, "--overlay-src", layer, background ? "--tmp-overlay" : "--ro-overlay", shown];
    });
  }

  realPathOf(shown: string): string | undefined {
    const place = this.places.findLast(([folder]) => isInside(shown, folder));
    return place && join(place[1], relative(place[0], shown));
  }

  /** Removes what has been made since then, so that a command which is run again does not trip over its own files. */
  async removeNewerThan(timeMs: number): Promise<void> {
    const folders = [...new Set(this.places.map(([, real]) => real))];
    for (const folder of folders) {
      for (const entry of entriesOf(folder)) {
        const path = join(folder, entry.name);
        const isNew = (fs.lstatSync(path, { throwIfNoEntry: false })?.birthtimeMs ?? 0) > timeMs;
        if (entry.isDirectory()) isNew ? await removeTree(path) : folders.push(path);
        else if (isNew) fs.rmSync(path, { force: true });
      }
    }
  }
}
