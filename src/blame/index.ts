import { LegatoError } from "../core/errors.ts";
import { Secrets } from "../core/secrets.ts";
import type { Store } from "../core/store.ts";
import { oneLine, plural } from "../core/text.ts";
import { type Entry, sameEntry } from "../core/workspace.ts";
import { isSensitive } from "../policy/sensitive.ts";
import type { Masking } from "../trace/index.ts";
import { blobIfAny } from "../trace/reading.ts";
import { type Author, Authors } from "./authors.ts";
import { History, type Revision } from "./history.ts";
import { earlierIndex, linesOf } from "./lines.ts";

export type { Author, Reading } from "./authors.ts";

const MOST_VERSIONS = 2000;

export interface BlameQuestion extends Masking {
  tenant: string;
  /** The workspace's id. */
  workspace: string;
  /** Resolved, as records hold it. */
  path: string;
  /** From 1. */
  line?: number;
  /** What stands at the path now. Without it, the last recorded version is taken to. */
  current?: { entry: Entry | null; bytes?: Uint8Array };
}

export interface Blame {
  path: string;
  line?: number;
  /** Absent for a file that holds secrets. */
  text?: string;
  /**
   * `legato`: `author` made the change. `outside`: something else did, after `author`, or before any recorded change if
   * there is none. `untraceable`: the line could not be followed past `author`'s change, for the reason in `obstacle`.
   */
  origin: "legato" | "outside" | "untraceable";
  obstacle?: "gone" | "too-different" | "too-many-versions";
  author?: Author;
  /** The file as it stands is not as Legato last left it, whichever lines that touched. */
  changedOutside: boolean;
}

type Finding = Pick<Blame, "origin" | "obstacle" | "author">;

interface Sources {
  authors: Authors;
  historyOf(path: string): History;
  /** Nothing if that version is no longer stored. */
  linesAt(entry: Entry | null): Promise<string[] | undefined>;
}

/** Who last changed a path, or one line of it, in any session of its workspace. */
export async function blameOf(store: Store, question: BlameQuestion): Promise<Blame> {
  const { tenant, workspace, path, line, current, isHidden = isSensitive, secrets = new Secrets({}) } = question;
  const sessions = await store.listSessions({ tenant, workspace });
  const sources: Sources = {
    authors: new Authors(store, sessions),
    historyOf: (of) => new History(store, sessions, of),
    async linesAt(entry) {
      if (entry?.kind !== "file") return [];
      const bytes = await blobIfAny(store, tenant, entry.hash);
      return bytes && (linesOf(bytes) ?? []);
    },
  };
  const history = sources.historyOf(path);
  const author = await lastAuthor(sources, history, current?.entry);
  const entry = current ? current.entry : (author?.change.after ?? null);
  if (!entry && !author)
    throw new LegatoError("usage", `${path} does not exist, and no session of this workspace has changed it.`);
  const changedOutside = author !== undefined && !sameEntry(entry, author.change.after);
  if (line === undefined)
    return { path, origin: author && !changedOutside ? "legato" : "outside", author, changedOutside };

  if (entry?.kind !== "file") throw new LegatoError("usage", `${path} is not a file now. Leave the line out.`);
  const bytes = current?.bytes ?? (await blobIfAny(store, tenant, entry.hash));
  if (!bytes) return { path, line, origin: "untraceable", obstacle: "gone", author, changedOutside };
  const lines = linesOf(bytes);
  if (!lines) throw new LegatoError("usage", `${path} is not text. Leave the line out.`);
  if (lines[line - 1] === undefined)
    throw new LegatoError("usage", `${path} has ${plural(lines.length, "line")}, so there is no line ${line}.`);
  const text = isHidden(path) ? undefined : oneLine(secrets.mask(lines[line - 1] ?? ""), 500);
  return { path, line, text, ...(await follow(sources, history, { entry, lines, index: line - 1 })), changedOutside };
}

async function lastAuthor({ authors }: Sources, history: History, entry: Entry | null | undefined) {
  for await (const revision of withoutTakenBack(authors, history)) {
    const author = await authors.of(revision, entry === undefined || sameEntry(entry, revision.change.after));
    if (author) return author;
  }
  return undefined;
}

/** A line in one version of a file. */
interface Position {
  entry: Entry | null;
  lines: string[];
  index: number;
}

/** Goes back through the versions to the one in which the line first stands. */
async function follow(sources: Sources, history: AsyncIterable<Revision>, from: Position): Promise<Finding> {
  let [position, versions] = [from, 0];
  for await (const revision of withoutTakenBack(sources.authors, history)) {
    const { change, movedFrom } = revision;
    const isOnDisk = sameContent(position.entry, change.after);
    const after = ++versions > MOST_VERSIONS ? "too-many-versions" : await stepBack(sources, position, change.after);
    const before =
      typeof after === "string" || movedFrom !== undefined ? after : await stepBack(sources, after, change.before);

    if (typeof before !== "string" && movedFrom === undefined) {
      position = before;
      continue;
    }
    // Only a change that ends or turns the search is checked for having been made, since that means reading its session.
    const author = await sources.authors.of(revision, isOnDisk);
    if (!author) continue;
    if (before === "new") return { origin: after === "new" ? "outside" : "legato", author };
    if (typeof before === "string") return { origin: "untraceable", obstacle: before, author };
    return follow(sources, olderThan(revision, sources.historyOf(movedFrom ?? change.path)), before);
  }
  return { origin: "outside" };
}

/** Taking a rollback back gives a path the authors that it had before the rollback, so all in between is passed over. */
async function* withoutTakenBack(authors: Authors, history: AsyncIterable<Revision>): AsyncGenerator<Revision> {
  let since: Revision | undefined;
  for await (const revision of history) {
    if (since) since = revision.session === since.session && revision.seq === since.takesBack ? undefined : since;
    else if (revision.takesBack !== undefined && (await authors.of(revision, false))) since = revision;
    else yield revision;
  }
}

async function* olderThan({ session, seq, call }: Revision, history: History): AsyncGenerator<Revision> {
  let isPast = false;
  for await (const revision of history) {
    if (isPast) yield revision;
    isPast ||= revision.session === session && revision.seq === seq && revision.call === call;
  }
}

async function stepBack({ linesAt }: Sources, position: Position, entry: Entry | null) {
  if (sameContent(position.entry, entry)) return position;
  const lines = await linesAt(entry);
  if (!lines) return "gone";
  const index = earlierIndex(lines, position.lines, position.index);
  return typeof index === "string" ? index : { entry, lines, index };
}

function sameContent(a: Entry | null, b: Entry | null): boolean {
  return a?.kind === "file" && b?.kind === "file" ? a.hash === b.hash : sameEntry(a, b);
}
