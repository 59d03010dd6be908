import fs from "node:fs";
import { join, relative, resolve } from "node:path";
import { ancestorsOf } from "../../../core/paths.ts";
import type { ChangeSet } from "../../../core/workspace.ts";
import { isInside } from "../../../system/paths.ts";
import { extendedAttributeReader, SETGID, setAttributes } from "../../attributes.ts";
import { blobOf } from "../../steps.ts";

/** Runs a script of ours in a sandbox with these mounts, and gives what it reported. Throws if it fails. */
export type RunScript = (mounts: string[], script: string, input: string) => Promise<string>;

const lines = (paths: string[]) => paths.map((path) => `/merged/${path}\0`).join("");

/** The layers that one command sees in place of one tree of files. Its changes collect in `upper`. */
export class Overlay {
  readonly upper: string;
  /** By the clock that stamps files. */
  readonly madeAtMs: number;
  private readonly lowers: string[];

  constructor(
    readonly tree: string,
    private readonly folder: string,
    private readonly runScript: RunScript,
  ) {
    this.lowers = [tree];
    this.upper = this.newLayer("upper");
    this.madeAtMs = fs.statSync(this.upper).ctimeMs;
  }

  mountAt(place: string, upper = this.upper): string[] {
    return [...sources(this.lowers), "--overlay", upper, `${upper}-work`, place];
  }

  /** Puts changes that are not on disk in a layer of their own, under the command's. */
  async lay({ changes: all, blobs }: ChangeSet, workspace: string): Promise<void> {
    const changes = all.flatMap((change) =>
      this.within([resolve(workspace, change.path)]).map((path) => ({ ...change, path })),
    );
    if (changes.length === 0) return;
    const layer = this.newLayer("pending");
    // Only overlayfs itself can mark a path as deleted.
    const gone = changes.filter(({ before, after }) => before && before.kind !== after?.kind).map(({ path }) => path);
    if (gone.length > 0) await this.runScript(this.mountAt("/merged", layer), "xargs -0 rm -rf --", lines(gone));

    const folders = new Map<string, number>();
    for (const { path, after } of changes) {
      if (!after) continue;
      for (const parent of ancestorsOf(path).filter((one) => !folders.has(one))) {
        fs.mkdirSync(join(layer, parent), { recursive: true });
        folders.set(parent, fs.statSync(join(this.tree, parent)).mode);
      }
      const target = join(layer, path);
      if (!fs.lstatSync(target, { throwIfNoEntry: false })?.isDirectory()) fs.rmSync(target, { force: true });
      if (after.kind === "symlink") fs.symlinkSync(after.target, target);
      else if (after.kind === "folder") {
        fs.mkdirSync(target, { recursive: true });
        folders.set(path, after.mode);
      } else {
        fs.writeFileSync(target, blobOf(blobs, after.hash, path), { flag: "wx" });
        fs.chmodSync(target, after.mode);
      }
    }
    for (const [path, mode] of [...folders].reverse()) fs.chmodSync(join(layer, path), mode);
    this.lowers.push(layer);
  }

  /** Puts a copy of a file in a layer of its own, under the command's, and gives its path. Changes to it never land. */
  shadow(file: string): string | undefined {
    const [path] = this.within([file]);
    const source = path && this.lowers.findLast((layer) => fs.existsSync(join(layer, path)));
    if (!source) return undefined;
    const layer = this.newLayer(`shadow${this.lowers.length}`);
    for (const folder of ancestorsOf(path)) {
      fs.mkdirSync(join(layer, folder));
      fs.chmodSync(join(layer, folder), fs.statSync(join(source, folder)).mode);
    }
    const { atime, mtimeMs } = fs.statSync(join(source, path));
    fs.copyFileSync(join(source, path), join(layer, path));
    fs.utimesSync(join(layer, path), atime, mtimeMs / 1000);
    this.lowers.push(layer);
    return join(layer, path);
  }

  /** Where the command's version of a file is, if it has changed it. */
  changed(file: string): string[] {
    return this.within([file]).map((path) => join(this.upper, path));
  }

  /** Replaces folders with copies in the top layer, where they can be renamed. */
  async copyUp(folders: string[]): Promise<void> {
    const own = this.within(folders);
    if (own.length === 0) return;
    const script = `while IFS= read -rd '' path; do
      copy=\${path%/*}/.legato-copy-0.tmp
      cp -aT "$path" "$copy" && rm -rf "$path" && mv -T "$copy" "$path" || exit
    done`;
    await this.runScript(this.mountAt("/merged"), script, lines(own));
  }

  /** Which of these paths the command could no longer see when it ended. */
  async missing(paths: string[]): Promise<Set<string>> {
    if (paths.length === 0) return new Set();
    const script = `while IFS= read -rd '' path; do [[ -e $path || -L $path ]]; printf $? >&3; done`;
    const answers = await this.runScript(
      [...sources([...this.lowers, this.upper]), "--ro-overlay", "/merged"],
      script,
      lines(paths),
    );
    return new Set(paths.filter((_, index) => answers[index] === "1"));
  }

  /** Those of these absolute paths that lie in the tree, from its top. */
  private within(paths: string[]): string[] {
    return paths.filter((path) => isInside(path, this.tree)).map((path) => relative(this.tree, path));
  }

  private newLayer(name: string): string {
    const layer = join(this.folder, name);
    fs.mkdirSync(layer, { recursive: true });
    fs.mkdirSync(`${layer}-work`);
    // The top layer's folder stands for the tree's own, and hands the same group and ACL down to new files.
    const { gid, mode } = fs.statSync(this.tree);
    const { read } = extendedAttributeReader();
    const attributes = {
      uid: -1,
      gid: mode & SETGID ? gid : -1,
      specialBits: mode & 0o7000,
      extended: read(this.tree),
    };
    setAttributes(layer, attributes, mode & 0o777, read(layer));
    return layer;
  }
}

function sources(layers: string[]): string[] {
  return layers.flatMap((layer) => ["--overlay-src", layer]);
}
