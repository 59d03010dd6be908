import { execFile } from "node:child_process";
import fs from "node:fs";
import { join } from "node:path";
import { deflateSync } from "node:zlib";
import { digest } from "../../../core/digest.ts";
import { realPath } from "../../../system/paths.ts";
import { type GitPlace, gitCommand } from "../../git.ts";
import { entriesOf, statOf } from "../host-paths.ts";

const LARGEST_OUTPUT_BYTES = 500 * 1024 * 1024;
/** A pack's index has a header and 256 counts, and then the sorted ids of its objects. */
const INDEX_MAGIC = "ff744f6300000002";
const IDS_AT = 8 + 256 * 4;

class Pack {
  private readonly ids: Buffer;
  private readonly width: number;
  readonly count: number;

  /** `base` is the path of its files without their endings. `stamp` changes if they do. */
  constructor(
    readonly base: string,
    readonly stamp: string,
  ) {
    const index = fs.readFileSync(`${base}.idx`);
    if (index.toString("hex", 0, 8) !== INDEX_MAGIC) throw new Error(`${base}.idx is damaged or of an old format`);
    this.count = index.readUInt32BE(IDS_AT - 4);
    // Only an index of SHA-256 ids is this long.
    this.width = index.length >= IDS_AT + this.count * 40 + 64 ? 32 : 20;
    this.ids = Buffer.from(index.subarray(IDS_AT, IDS_AT + this.count * this.width));
  }

  idAt(at: number): string {
    return this.ids.toString("hex", at * this.width, (at + 1) * this.width);
  }

  all(): string[] {
    return Array.from({ length: this.ids.length / this.width }, (_, at) => this.idAt(at));
  }

  has(id: string): boolean {
    let [low, high] = [0, this.count];
    while (low < high) {
      const middle = (low + high) >>> 1;
      if (this.idAt(middle) < id) low = middle + 1;
      else high = middle;
    }
    return this.idAt(low) === id;
  }
}

/**
 * One `objects` folder of git's. Git reads it from an empty repository of ours, in `cache`, since a command can give the
 * real one replacements, grafts and settings that would mislead it.
 */
export class ObjectStore {
  packs: Pack[] = [];
  loose = new Set<string>();

  constructor(
    readonly folder: string,
    readonly cache: string,
    readonly place: GitPlace,
    private readonly signal: AbortSignal,
  ) {}

  /** Symlinks are left out: one could lead to a repository that no command may read. */
  refresh(): void {
    const folders = entriesOf(this.folder).flatMap((entry) => (entry.isDirectory() ? entry.name : []));
    const filesIn = (name: string) =>
      entriesOf(join(this.folder, name)).flatMap((one) => (one.isFile() ? one.name : []));
    const ids = folders.flatMap((name) => (name.length === 2 ? filesIn(name).map((rest) => name + rest) : []));
    this.loose = new Set(ids.filter((id) => /^([0-9a-f]{40}|[0-9a-f]{64})$/.test(id)));

    const files = new Set(folders.includes("pack") ? filesIn("pack") : []);
    const names = [...files].flatMap((name) => /^(.+)\.idx$/.exec(name)?.[1] ?? []);
    this.packs = names.flatMap((name) => {
      const base = join(this.folder, "pack", name);
      const stat = statOf(`${base}.idx`);
      if (!stat || !files.has(`${name}.pack`)) return [];
      const stamp = `${name} ${stat.size} ${stat.mtimeMs}`;
      return this.packs.find((pack) => pack.stamp === stamp) ?? new Pack(base, stamp);
    });
  }

  has(id: string): boolean {
    return this.loose.has(id) || this.packs.some((pack) => pack.has(id));
  }

  /** Runs git on `lines`, which start with an object's id. Rejects with git's exit status as the `code`. */
  async git(args: string[], lines: string[], objects = this.folder): Promise<Buffer> {
    const [first] = lines;
    if (first === undefined) return Buffer.alloc(0);
    const command = gitCommand(this.place, [
      "-c",
      "core.commitGraph=false",
      "-c",
      "core.multiPackIndex=false",
      ...args,
    ]);
    if (!command) throw new Error("git is not installed");
    const env = { GIT_DIR: this.emptyRepository(first), GIT_OBJECT_DIRECTORY: objects, GIT_CONFIG_NOSYSTEM: "1" };
    const options = {
      cwd: "/",
      env,
      encoding: "buffer",
      maxBuffer: LARGEST_OUTPUT_BYTES,
      signal: this.signal,
    } as const;
    return new Promise((resolve, reject) => {
      const child = execFile(command.program, command.args, options, (error, out) =>
        error ? reject(error) : resolve(out),
      );
      child.stdin?.on("error", () => {}).end(`${lines.join("\n")}\n`);
    });
  }

  /** The text of those of these blobs that are no larger than `mostBytes`. */
  async texts(ids: string[], mostBytes: number): Promise<Map<string, string>> {
    const sizes = (await this.git(["cat-file", "--batch-check"], ids)).toString().matchAll(/^(\w+) blob (\d+)$/gm);
    const small = [...sizes].flatMap(([, id = "", size]) =>
      Number(size) <= mostBytes ? { id, size: Number(size) } : [],
    );
    const output = await this.git(
      ["cat-file", "--batch"],
      small.map(({ id }) => id),
    );
    let at = 0;
    return new Map(
      small.map(({ id, size }) => {
        const start = output.indexOf("\n", at) + 1;
        at = start + size + 1;
        return [id, output.toString("utf8", start, start + size)];
      }),
    );
  }

  /** A pack with only these objects of `pack`. Git stores anew any that was a difference from one that is left out. */
  partOf(pack: Pack, which: "only" | "without", ids: string[]): Promise<string[]> {
    return this.packed([pack.stamp, which, ...ids], (objects) => {
      for (const ending of [".pack", ".idx"])
        fs.symlinkSync(pack.base + ending, join(objects, "pack", `from${ending}`));
      const left = new Set(ids);
      return which === "only" ? ids : pack.all().filter((id) => !left.has(id));
    });
  }

  /** A pack in which each of these ids gives its stand-in. Git checks ids only when it is asked to. */
  standIns(ids: string[], textOf: (id: string) => string): Promise<string[]> {
    return this.packed(ids.map(textOf), (objects) => {
      for (const id of ids) {
        const text = textOf(id);
        fs.mkdirSync(join(objects, id.slice(0, 2)), { recursive: true });
        fs.writeFileSync(loosePath(objects, id), deflateSync(`blob ${Buffer.byteLength(text)}\0${text}`));
      }
      return ids;
    });
  }

  /** Packs the objects that `fill` puts in a new store, once for each `key`. Gives the packs' paths without their endings. */
  private async packed(key: string[], fill: (objects: string) => string[]): Promise<string[]> {
    const folder = join(this.cache, "packs", digest(key.join("\n")));
    if (!statOf(folder)) {
      fs.mkdirSync(join(this.cache, "packs"), { recursive: true, mode: 0o700 });
      const work = fs.mkdtempSync(`${folder}-`);
      try {
        const [objects, made] = [join(work, "objects"), join(work, "made")];
        for (const one of [join(objects, "pack"), made]) fs.mkdirSync(one, { recursive: true });
        await this.git(
          ["pack-objects", "-q", "--window=0", "--delta-base-offset", join(made, "pack")],
          fill(objects),
          objects,
        );
        // Another process may have been quicker.
        await fs.promises.rename(made, folder).catch((error) => statOf(folder) ?? Promise.reject(error));
      } finally {
        await fs.promises.rm(work, { recursive: true, force: true });
      }
    }
    fs.utimesSync(folder, new Date(), new Date());
    return entriesOf(folder).flatMap(({ name }) =>
      name.endsWith(".idx") ? realPath(join(folder, name)).slice(0, -4) : [],
    );
  }

  private emptyRepository(line: string): string {
    const format = /^[0-9a-f]{64}/.test(line) ? "sha256" : "sha1";
    const folder = join(this.cache, format);
    if (statOf(join(folder, "HEAD"))?.size) return folder;
    fs.mkdirSync(join(folder, "refs"), { recursive: true, mode: 0o700 });
    const settings = `[core]\nrepositoryformatversion = 1\nbare = true\n[extensions]\nobjectformat = ${format}\n`;
    fs.writeFileSync(join(folder, "config"), settings);
    fs.writeFileSync(join(folder, "HEAD"), "ref: refs/heads/main\n");
    return folder;
  }
}

export function loosePath(objects: string, id: string): string {
  return join(objects, id.slice(0, 2), id.slice(2));
}
