import { join, posix } from "node:path";
import { isWithin, parentOf } from "../../core/paths.ts";
import type { Entry } from "../../core/workspace.ts";
import { explainingErrors } from "../../workspace/disk.ts";
import type { StagedWorkspace } from "../../workspace/layer/index.ts";
import { type Hit, inPathOrder, listFiles, only, type Searcher } from "./hits.ts";
import { ignoreFileNames, Mirror } from "./mirror.ts";
import type { Scope } from "./ripgrep.ts";

const hitsPerBatch = 5000;

/** Searches the real folder for what is unchanged, and a mirror for what is staged, and merges the two. */
export async function* searchStaged(workspace: StagedWorkspace, scope: Scope, search: Searcher): AsyncGenerator<Hit> {
  const { root, under } = scope;
  const set = workspace.pending();
  const isFolder = workspace.stat(under)?.kind === "folder";
  const changes = set.changes.filter(({ before, after }) => before?.kind !== "folder" || after?.kind !== "folder");
  const changed = new Set(changes.map(({ path }) => path));
  const rules = changes.filter(({ path }) => isFolder && isIgnoreFile(path) && bearsOn(path, under));
  const relevant = [...rules, ...changes.filter(({ path }) => isWithin(path, under) || isWithin(under, path))];
  if (relevant.length === 0) return yield* search(scope);

  const bytesOf = (entry: Entry | null) => (entry?.kind === "file" ? set.blobs.get(entry.hash) : undefined);
  const outdated = new Set([...changed].map((path) => join(root, path)));
  const mirror = explainingErrors(under, () => new Mirror(root, outdated));
  const mirrored = { ...scope, root: mirror.root };

  async function* unchanged(): AsyncGenerator<Hit> {
    if (changes.some(({ path }) => isWithin(under, path))) return;
    const everything =
      scope.everything || rules.some(({ before, after }) => mayUncover(bytesOf(before), bytesOf(after)));
    const hits = only(search({ ...scope, everything }), (path) => !changed.has(path));
    yield* rules.length > 0 && !scope.everything ? notIgnored(hits, mirror, mirrored) : hits;
  }

  try {
    explainingErrors(under, () => {
      mirror.addFolder(isFolder ? under : parentOf(under));
      for (const { path, after } of relevant) if (after?.kind === "file") mirror.addFile(path, bytesOf(after));
    });
    yield* inPathOrder(
      unchanged(),
      only(search(mirrored), (path) => changed.has(path)),
    );
  } finally {
    mirror.remove();
  }
}

export const isIgnoreFile = (path: string) => ignoreFileNames.includes(posix.basename(path));

function bearsOn(ignoreFile: string, under: string): boolean {
  return isWithin(ignoreFile, under) || isWithin(under, parentOf(ignoreFile));
}

/** Rules that were only added to hide no less than before, which spares a walk through the likes of node_modules. */
function mayUncover(before: Uint8Array | undefined, after: Uint8Array | undefined): boolean {
  const linesOf = (bytes?: Uint8Array) => new TextDecoder().decode(bytes).split(/\r?\n/).filter(Boolean);
  const [was, now] = [linesOf(before), linesOf(after)];
  return was.some((line, index) => line !== now[index]) || now.slice(was.length).some((line) => line.startsWith("!"));
}

/** Holds real files to the staged ignore rules, by seeing whether ripgrep lists their stand-ins. */
async function* notIgnored(hits: AsyncIterable<Hit>, mirror: Mirror, scope: Scope): AsyncGenerator<Hit> {
  const judged = new Set<string>();
  const listed = new Set<string>();
  async function sift(batch: Hit[]): Promise<Hit[]> {
    const fresh = new Set(batch.map(({ path }) => path).filter((path) => !judged.has(path)));
    for (const path of fresh) {
      judged.add(path);
      explainingErrors(path, () => mirror.addFile(path));
    }
    if (fresh.size > 0) for await (const { path } of listFiles(scope)) listed.add(path);
    return batch.filter(({ path }) => listed.has(path));
  }

  const batch: Hit[] = [];
  for await (const hit of hits) if (batch.push(hit) === hitsPerBatch) yield* await sift(batch.splice(0));
  yield* await sift(batch);
}
