import fs from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, parse } from "node:path";
import { parentOf } from "../../core/paths.ts";
import { attempt } from "../../system/errors.ts";

export const ignoreFileNames = [".gitignore", ".ignore", ".rgignore"];

/**
 * A private, temporary stand-in for part of a workspace. Each folder in it, and each above it, has the ignore rules of
 * the real one, so that ripgrep leaves out the same files here as it would there.
 */
export class Mirror {
  readonly root: string;
  private readonly top = fs.mkdtempSync(join(tmpdir(), "legato-search-"));
  private readonly folders = new Set<string>();

  /** Nothing is copied from the absolute paths in `outdated`, or from under them. */
  constructor(
    private readonly realRoot: string,
    private readonly outdated: Set<string>,
  ) {
    this.root = this.placeOf(realRoot);
  }

  addFolder(path: string): void {
    this.reflect(join(this.realRoot, path));
  }

  /** Without bytes, an empty file, unless one is there already. */
  addFile(path: string, bytes?: Uint8Array): void {
    this.addFolder(parentOf(path));
    fs.writeFileSync(join(this.root, path), bytes ?? "", { flag: bytes ? "w" : "a" });
  }

  remove(): void {
    fs.rmSync(this.top, { recursive: true, force: true, maxRetries: 3 });
  }

  private placeOf(real: string): string {
    return join(this.top, real.slice(parse(real).root.length));
  }

  private reflect(folder: string): void {
    if (this.folders.has(folder)) return;
    this.folders.add(folder);
    if (dirname(folder) !== folder) this.reflect(dirname(folder));
    fs.mkdirSync(this.placeOf(folder), { recursive: true });
    if (this.isOutdated(folder)) return;
    const git = join(folder, ".git");
    attempt(() => fs.statSync(git).isDirectory() && fs.mkdirSync(this.placeOf(join(git, "info")), { recursive: true }));
    // In a linked worktree, .git is a file that says where the rest is.
    for (const name of [...ignoreFileNames, ".git", ".git/info/exclude"]) this.copy(join(folder, name));
  }

  private copy(file: string): void {
    if (this.outdated.has(file)) return;
    attempt(() => fs.statSync(file).isFile() && fs.writeFileSync(this.placeOf(file), fs.readFileSync(file)));
  }

  private isOutdated(path: string): boolean {
    return this.outdated.has(path) || (dirname(path) !== path && this.isOutdated(dirname(path)));
  }
}
