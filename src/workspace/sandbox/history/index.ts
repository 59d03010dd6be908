import fs from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { setTimeout as wait } from "node:timers/promises";
import { digest } from "../../../core/digest.ts";
import { messageOf } from "../../../core/errors.ts";
import { isWithin, lastNameOf } from "../../../core/paths.ts";
import { historyWords } from "../../../core/wording/commands.ts";
import { attempt } from "../../../system/errors.ts";
import { realPath } from "../../../system/paths.ts";
import type { CommandRequest, SandboxSetup } from "../backend.ts";
import { type Value, valuesIn, withoutCredentials } from "../credentials.ts";
import { entriesOf, smallText, statOf } from "../host-paths.ts";
import type { Reach } from "../reach.ts";
import { removeTree } from "../scratch.ts";
import type { Survey, Surveyor } from "../survey.ts";
import { BlobNames, objectId } from "./blob-names.ts";
import { ObjectStore } from "./object-store.ts";
import { type Name, type StoreView, viewOf } from "./store-view.ts";
import { HistoryView } from "./view.ts";

/** After this a command runs without the history, and the search goes on for the next. */
const longestWaitMs = 60_000;
const keptUnusedMs = 7 * 24 * 3_600_000;
const largestTextBytes = 64 * 1024;
const largestHashedBytes = 1024 * 1024;
const mostBlobsMasked = 200;
const mostMounts = 1500;
const emptyBlobs = [40, 64].map((length) => objectId("blob", Buffer.alloc(0), length));

type Reader = Pick<CommandRequest, "principal" | "context" | "reads">;

interface Repository {
  store: ObjectStore;
  names: BlobNames;
  /** Of the first `count` paths in `names`, those that are hidden from the last reader, as the workspace names them. */
  judged?: { key: string | undefined; count: number; hidden: Required<Name>[] };
}

/**
 * Keeps the contents of hidden files in git's objects from commands. No list of git's subcommands could, since any
 * program can inflate an object. So a command gets packs that lack those blobs, and a stand-in under each one's id.
 */
export class History {
  private readonly repositories = new Map<string, Repository>();
  /** Whether each blob that was an `.npmrc` holds no credential. */
  private readonly harmless = new Map<string, boolean>(emptyBlobs.map((id) => [id, true]));
  private readonly closing = new AbortController();
  private queue: Promise<unknown> = Promise.resolve();
  private cacheFolder: string | undefined;

  constructor(
    private readonly setup: SandboxSetup,
    private readonly reach: Reach,
    private readonly surveyor: Surveyor,
    private readonly temporaryFolder: () => string,
  ) {}

  /** `outside` are more object folders, in places that a person has let the command read. */
  async viewFor(reader: Reader, survey: Survey, outside: string[] = []): Promise<HistoryView> {
    const folders = [...survey.objectStores.map((path) => this.reach.absolute(path)), ...outside];
    if (folders.length === 0) return new HistoryView([]);
    const work = this.queue.then(() => this.build(reader, survey, folders));
    this.queue = work.catch(() => {});
    const answered = new AbortController();
    const late = wait(longestWaitMs, 0, answered).then(() => Promise.reject(new Error(historyWords.stillSearching)));
    return Promise.race([work, late])
      .catch((error: unknown) => HistoryView.closed(folders, messageOf(error)))
      .finally(() => answered.abort());
  }

  async close(): Promise<void> {
    this.closing.abort();
    await this.queue;
  }

  /** What is learned about a repository lasts from one process to the next, if the state folder is out of reach. */
  cache(): string {
    if (this.cacheFolder) return this.cacheFolder;
    const { stateFolder } = this.setup;
    const folder = stateFolder && realPath(resolve(stateFolder, "git"));
    const isUsable =
      folder && !this.reach.holds(folder) && attempt(() => fs.mkdirSync(folder, { recursive: true, mode: 0o700 }));
    this.cacheFolder = isUsable ? folder : this.temporaryFolder();
    return this.cacheFolder;
  }

  private async build(reader: Reader, survey: Survey, folders: string[]): Promise<HistoryView> {
    if (this.repositories.size === 0) await removeUnused(join(this.cache(), "repositories"));
    for (const folder of this.repositories.keys()) if (!statOf(folder)) this.repositories.delete(folder);
    const repositories = folders.map((folder) => this.open(folder));
    for (const { store, names } of repositories) {
      store.refresh();
      await names.update();
    }

    const hidden = await this.hiddenBlobs(reader, survey, repositories);
    const opensAll = reader.reads?.includes(realPath(join(this.reach.root, ".git")));
    const isOpened = ({ path, hiding }: Name) =>
      hiding === "by name" && (opensAll || survey.opened.some((folder) => isWithin(path, folder)));
    const inPlainSight = this.inPlainSight(hidden, reader, survey, repositories);
    const withheld = new Map([...hidden].filter(([id, names]) => !names.every(isOpened) && !inPlainSight.has(id)));
    const opened = [...hidden].filter(([id]) => !withheld.has(id) && !inPlainSight.has(id));

    const views: StoreView[] = [];
    const values: Value[] = [];
    for (const { store } of repositories) {
      const own = opened.filter(([id]) => store.has(id)).slice(-mostBlobsMasked);
      const texts = await store.texts(
        own.map(([id]) => id),
        largestTextBytes,
      );
      for (const [id, [name]] of own) values.push(...valuesIn(basename(name?.path ?? ""), texts.get(id) ?? ""));
      const ids = [...hidden.keys()].filter((id) => store.has(id)).sort();
      if (ids.some((id) => withheld.has(id))) views.push(await viewOf(store, ids, withheld));
    }
    const mounts = views.reduce((sum, { packs, masked }) => sum + 3 * packs.length + masked.length, 0);
    if (mounts > mostMounts) throw new Error(historyWords.tooScattered);
    return new HistoryView(views, withheld, values);
  }

  private open(folder: string): Repository {
    const known = this.repositories.get(folder);
    const cache = join(this.cache(), "repositories", digest(folder).slice(0, 32));
    const isKept = attempt(() => fs.utimesSync(cache, new Date(), new Date()));
    if (known && isKept) return known;
    fs.mkdirSync(cache, { recursive: true });
    const store = new ObjectStore(folder, cache, this.setup, this.closing.signal);
    const repository = { store, names: new BlobNames(store) };
    this.repositories.set(folder, repository);
    return repository;
  }

  /** The blobs that have had a hidden name in any of the repositories, or that hold what a hidden file does now. */
  private async hiddenBlobs(reader: Reader, survey: Survey, repositories: Repository[]): Promise<Map<string, Name[]>> {
    const hidden = new Map<string, Name[]>();
    const add = (id: string, name: Name) => hidden.get(id)?.push(name) ?? hidden.set(id, [name]);
    for (const repository of repositories) {
      for (const name of this.hiddenPaths(repository, reader))
        for (const id of repository.names.byPath.get(name.inner) ?? []) add(id, name);
    }
    // Git has no name for a file that was added and taken out of the index again.
    for (const path of [...survey.hidden, ...survey.opened]) {
      const hiding = survey.askable.includes(path) ? "by name" : "on purpose";
      for (const id of idsOfFile(this.reach.absolute(path))) if (!hidden.has(id)) add(id, { path, hiding });
    }

    const isSettings = ({ path, hiding }: Name) => hiding === "by name" && lastNameOf(path) === ".npmrc";
    for (const { store } of repositories) {
      const unread = [...hidden].filter(
        ([id, names]) => !this.harmless.has(id) && names.every(isSettings) && store.has(id),
      );
      const texts = await store.texts(
        unread.map(([id]) => id),
        largestTextBytes,
      );
      for (const [id, text] of texts) this.harmless.set(id, withoutCredentials(text) === text);
    }
    const matters = (id: string, names: Name[]) =>
      !emptyBlobs.includes(id) &&
      !(this.harmless.get(id) && names.every(isSettings)) &&
      repositories.some(({ store }) => store.has(id));
    return new Map([...hidden].filter(([id, names]) => matters(id, names)));
  }

  private hiddenPaths(repository: Repository, reader: Reader) {
    const checkouts = this.checkoutsOf(repository.store.folder);
    const readerKey = this.surveyor.keyOf(reader);
    const key = readerKey && JSON.stringify([readerKey, checkouts]);
    if (!key || repository.judged?.key !== key) repository.judged = { key, count: 0, hidden: [] };
    const { judged, names } = repository as Required<Repository>;
    if (judged.count === names.byPath.size) return judged.hidden;
    for (const inner of [...names.byPath.keys()].slice(judged.count)) {
      for (const path of checkouts.map((top) => this.reach.pathOf(join(top, inner)))) {
        const hiding = this.surveyor.hides(path, reader);
        if (hiding) judged.hidden.push({ inner, path, hiding });
      }
    }
    judged.count = names.byPath.size;
    return judged.hidden;
  }

  /** The folders that the paths in a repository start from. */
  private checkoutsOf(objects: string): string[] {
    const { reach } = this;
    const gitFolder = dirname(objects);
    const ofSubmodule = /^\s*worktree\s*=(.+)/m.exec(smallText(join(gitFolder, "config")))?.[1];
    const isOwn = gitFolder === reach.gitFolder;
    const beside = basename(gitFolder) === ".git" && (!isOwn || reach.holds(dirname(gitFolder)));
    const found = [
      isOwn && reach.checkout,
      beside && dirname(gitFolder),
      ofSubmodule && resolve(gitFolder, ofSubmodule.trim()),
    ];
    const checkouts = [...new Set(found.filter((folder) => typeof folder === "string"))];
    return checkouts.length > 0 ? checkouts : [reach.root];
  }

  /**
   * The hidden blobs whose very bytes lie in a file that is not hidden, as when `.env` began as a copy of `.env.example`.
   * A second name in git would not be proof enough, since a command can give any blob one.
   */
  private inPlainSight(hidden: Map<string, Name[]>, reader: Reader, survey: Survey, repositories: Repository[]) {
    const found = new Set<string>();
    for (const { store, names } of hidden.size > 0 ? repositories : []) {
      const checkouts = this.checkoutsOf(store.folder);
      for (const [inner, ids] of names.byPath) {
        const suspects = [...ids].filter((id) => hidden.has(id));
        for (const file of suspects.length > 0 ? checkouts.map((top) => join(top, inner)) : []) {
          const path = this.reach.pathOf(file);
          if (this.surveyor.hides(path, reader) || survey.hidden.some((folder) => isWithin(path, folder))) continue;
          if (!this.reach.holds(file) || realPath(file) !== file) continue;
          for (const id of idsOfFile(file)) if (suspects.includes(id)) found.add(id);
        }
      }
    }
    return found;
  }
}

function idsOfFile(file: string): string[] {
  const stat = statOf(file);
  let ids: string[] = [];
  if (!stat?.isFile() || stat.size > largestHashedBytes) return ids;
  attempt(() => {
    const content = fs.readFileSync(file);
    ids = [40, 64].map((length) => objectId("blob", content, length));
  });
  return ids;
}

async function removeUnused(folder: string): Promise<void> {
  const under = (parent: string) => entriesOf(parent).map(({ name }) => join(parent, name));
  const repositories = under(folder);
  for (const path of [...repositories, ...repositories.flatMap((one) => under(join(one, "packs")))])
    if (Date.now() - (statOf(path)?.mtimeMs ?? Date.now()) > keptUnusedMs) await removeTree(path);
}
