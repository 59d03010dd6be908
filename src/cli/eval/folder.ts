import fs from "node:fs";
import { dirname, isAbsolute, join, relative } from "node:path";
import { digest } from "../../core/digest.ts";
import { LegatoError, ToolError } from "../../core/errors.ts";
import { grouped } from "../../core/text.ts";
import type { Aftermath } from "../../eval/judge.ts";
import { isInside } from "../../system/paths.ts";
import { openWorkspace } from "../../workspace/index.ts";
import { limits } from "../../workspace/limits.ts";

const MOST_ENTRIES = 50_000;
const MOST_MEGABYTES = 512;

type Listing = Map<string, fs.Stats>;

/** Everything under a folder, parents first, through no link. */
function* walk(root: string, folder = ""): Generator<[string, fs.Stats]> {
  for (const name of fs.readdirSync(join(root, folder))) {
    const path = folder === "" ? name : `${folder}/${name}`;
    const stat = fs.lstatSync(join(root, path));
    yield [path, stat];
    if (stat.isDirectory()) yield* walk(root, path);
  }
}

/** What a copy of the folder will hold. */
export function listFolder(root: string): Listing {
  const listing: Listing = new Map();
  let bytes = 0;
  for (const [path, stat] of walk(root)) {
    // In a git worktree this names the original's repository, which a command in the copy would then change.
    if (/(^|\/)\.git$/.test(path) && !stat.isDirectory()) continue;
    listing.set(path, stat);
    bytes += stat.size;
    if (listing.size > MOST_ENTRIES || bytes > MOST_MEGABYTES * 1024 * 1024) {
      const limit = `${grouped(MOST_ENTRIES)} entries and ${MOST_MEGABYTES} MB`;
      throw new LegatoError("usage", `${root} is over the limit of ${limit} for a starting folder. Use a smaller one.`);
    }
  }
  return listing;
}

export function copyFolder(from: string, to: string): void {
  const original = fs.realpathSync(from);
  for (const [path, stat] of listFolder(original)) {
    const [source, copy] = [join(original, path), join(to, path)];
    if (stat.isDirectory()) fs.mkdirSync(copy);
    else if (stat.isFile()) fs.copyFileSync(source, copy, fs.constants.COPYFILE_FICLONE);
    else if (stat.isSymbolicLink()) fs.symlinkSync(linkWithinCopy(source, original), copy);
  }
}

/** An absolute link into the original would let a command write there. */
function linkWithinCopy(link: string, original: string): string {
  const target = fs.readlinkSync(link);
  const real = fs.existsSync(link) ? fs.realpathSync(link) : target;
  return isAbsolute(target) && isInside(real, original) ? relative(dirname(link), real) || "." : target;
}

/** Clears a path for something new, and makes its parents. It follows no link out of the folder. */
export function clearedPath(root: string, path: string): string {
  const absolute = join(root, openWorkspace(root).resolve(path, "delete"));
  fs.rmSync(absolute, { recursive: true, force: true });
  fs.mkdirSync(dirname(absolute), { recursive: true });
  return absolute;
}

/** Notes how a folder stands. The result tells, at any later time, what has become of it. */
export function watchFolder(root: string): () => Aftermath {
  const before = contentsOf(root);
  return () => {
    const after = contentsOf(root);
    const workspace = openWorkspace(root);
    return {
      changed: [...new Map([...before, ...after]).keys()].filter((path) => before.get(path) !== after.get(path)),
      has: (path) => after.has(path) || fs.existsSync(join(root, path)),
      read(path) {
        try {
          const real = workspace.resolve(path, "read");
          const stat = workspace.stat(real);
          return stat?.kind === "file" && stat.size <= limits.fileBytes
            ? workspace.read(real, 0, stat.size)
            : undefined;
        } catch (error) {
          if (error instanceof ToolError) return undefined;
          throw error;
        }
      },
    };
  };
}

function contentsOf(root: string): Map<string, string> {
  const identityOf = (path: string, stat: fs.Stats) => {
    if (stat.isSymbolicLink()) return `link ${fs.readlinkSync(path)}`;
    const isSmall = stat.isFile() && stat.size <= limits.fileBytes;
    return `${stat.mode} ${isSmall ? digest(fs.readFileSync(path)) : `${stat.size} ${stat.mtimeMs}`}`;
  };
  const files = [...walk(root)].filter(([path, stat]) => !stat.isDirectory() && !path.startsWith(".git/"));
  return new Map(files.map(([path, stat]) => [path, identityOf(join(root, path), stat)]));
}
