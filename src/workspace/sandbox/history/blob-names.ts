import { createHash } from "node:crypto";
import fs from "node:fs";
import { dirname, join } from "node:path";
import { parseObject } from "../../../core/json.ts";
import { attempt } from "../../../system/errors.ts";
import { runGit } from "../../git.ts";
import { entriesOf, statOf } from "../host-paths.ts";
import type { ObjectStore } from "./object-store.ts";

const objectsAtOnce = 50_000;
const diffsAtOnce = 2000;
const GIT_DIED = 128;

type Named = [path: string, id: string];
/** One line of the file in which a search is remembered. */
interface Findings {
  /** Packs, loose objects and states of an index. */
  searched: string[];
  names: Named[];
}

/**
 * Every path that each blob of a store has had: in any commit or tree, reachable or not, and in any index. Each object is
 * searched once, and a name is never forgotten, so a blob stays hidden when its commit or index entry has gone.
 */
export class BlobNames {
  /** The ids at each path. Paths are only ever added, at the end. */
  readonly byPath = new Map<string, Set<string>>();
  private readonly searched = new Set<string>();
  private readonly file: string;
  /** What the file does not hold yet. */
  private unsaved: Findings = { searched: [], names: [] };

  constructor(private readonly store: ObjectStore) {
    this.file = join(store.cache, "names.jsonl");
    let lines: string[] = [];
    attempt(() => {
      lines = fs.readFileSync(this.file, "utf8").split("\n");
    });
    for (const line of lines) {
      // A crash may have left a line half written. What it covered is searched again.
      const { searched = [], names = [] } = (parseObject(line) ?? {}) as Partial<Findings>;
      for (const source of searched) this.searched.add(source);
      for (const [path, id] of names) this.add(path, id);
    }
    this.unsaved.names = [];
  }

  async update(): Promise<void> {
    const { store } = this;
    const packs = store.packs.filter(({ stamp }) => !this.searched.has(stamp));
    const loose = [...store.loose].filter((id) => !this.searched.has(id));
    const ids = [...new Set([...packs.flatMap((pack) => pack.all()), ...loose])];
    for (const length of [40, 64]) await this.search(ids.filter((id) => id.length === length));
    for (const source of [...packs.map(({ stamp }) => stamp), ...loose]) {
      this.searched.add(source);
      this.unsaved.searched.push(source);
    }
    this.searchIndexes();
    this.save();
  }

  /** A line leaves out the names of those before it, so what cannot be saved now goes into the next. */
  private save(): void {
    const { unsaved } = this;
    if (unsaved.searched.length + unsaved.names.length === 0) return;
    // The first line break ends whatever a crash left half written.
    const isSaved = attempt(() => fs.appendFileSync(this.file, `\n${JSON.stringify(unsaved)}\n`, { mode: 0o600 }));
    if (isSaved) this.unsaved = { searched: [], names: [] };
  }

  private add(path: string, id: string): void {
    const ids = this.byPath.get(path) ?? new Set();
    if (!ids.has(id)) this.unsaved.names.push([path, id]);
    this.byPath.set(path, ids.add(id));
  }

  /** A commit is compared with its first parent, whose own files are found when that is searched. */
  private async search(ids: string[]): Promise<void> {
    const [first] = ids;
    if (!first) return;
    const commits: string[] = [];
    const strayTrees = new Set<string>();
    for (const some of batches(ids, objectsAtOnce)) {
      const types = await this.store.git(["cat-file", "--buffer", "--batch-check=%(objectname) %(objecttype)"], some);
      for (const [, id = "", type] of types.toString().matchAll(/^(\w+) (commit|tree)$/gm)) {
        if (type === "commit") commits.push(id);
        else strayTrees.add(id);
      }
    }
    const empty = objectId("tree", Buffer.alloc(0), first.length);
    for (const some of batches(commits, diffsAtOnce)) {
      const asked = some.flatMap((id) => [`${id}^^{tree}`, `${id}^{tree}`]);
      const answers = (await this.store.git(["cat-file", "--buffer", "--batch-check=%(objectname)"], asked)).toString();
      // A shallow or partial clone lacks some of them.
      const trees = answers.split("\n").map((line) => (/^\w+$/.test(line) ? line : empty));
      const pairs = some.map((_, at) => trees.slice(2 * at, 2 * at + 2));
      for (const tree of trees) strayTrees.delete(tree);
      await this.compare(pairs, strayTrees);
    }
    // A commit that was called off leaves such a tree.
    const strays = [...strayTrees].map((tree) => [empty, tree]);
    for (const pairs of batches(strays, diffsAtOnce)) await this.compare(pairs, strayTrees);
  }

  private async compare(pairs: string[][], strayTrees: Set<string>): Promise<void> {
    const lines = pairs.map((pair) => pair.join(" "));
    try {
      const output = await this.store.git(["diff-tree", "--stdin", "-r", "-t", "-z", "--no-renames"], lines);
      for (const [, mode, id = "", path = ""] of output
        .toString()
        .matchAll(/:\d+ (\d+) \w+ (\w+) [A-Z]\0([^\0]*)\0/g)) {
        if (mode === "040000") strayTrees.delete(id);
        else if (mode?.startsWith("100")) this.add(path, id);
      }
    } catch (error) {
      // One tree that has lost a folder must not keep the others from being searched.
      if ((error as { code?: unknown }).code !== GIT_DIED) throw error;
      const [, tree] = pairs[0] ?? [];
      if (pairs.length > 1)
        for (const half of batches(pairs, Math.ceil(pairs.length / 2))) await this.compare(half, strayTrees);
      else if (tree) this.addListed((await this.store.git(["ls-tree", "-z", tree], [tree])).toString());
    }
  }

  private searchIndexes(): void {
    const gitFolder = dirname(this.store.folder);
    const linked = entriesOf(join(gitFolder, "worktrees")).map(({ name }) => join(gitFolder, "worktrees", name));
    for (const folder of [gitFolder, ...linked]) {
      const stat = statOf(join(folder, "index"));
      const stamp = `${folder} ${stat?.ino} ${stat?.size} ${stat?.ctimeMs}`;
      if (!stat?.isFile() || this.searched.has(stamp)) continue;
      const listed = runGit(this.store.place, ["--git-dir", folder, "ls-files", "--stage", "-z"], { cwd: "/" });
      if (listed !== undefined) this.searched.add(stamp);
      this.addListed(listed ?? "");
    }
  }

  /** The output of `ls-files --stage` or of `ls-tree`. */
  private addListed(output: string): void {
    for (const [, mode, id = "", path = ""] of output.matchAll(/(\d+) (?:[a-z]+ )?(\w{40,})(?: \d)?\t([^\0]*)\0/g))
      if (mode?.startsWith("100")) this.add(path, id);
  }
}

/** `length` is that of the repository's ids, and tells which hash it uses. */
export function objectId(type: "blob" | "tree", content: Buffer, length: number): string {
  const hash = createHash(length === 64 ? "sha256" : "sha1");
  return hash.update(`${type} ${content.length}\0`).update(content).digest("hex");
}

function batches<Item>(items: Item[], size: number): Item[][] {
  return Array.from({ length: Math.ceil(items.length / size) }, (_, at) => items.slice(at * size, (at + 1) * size));
}
