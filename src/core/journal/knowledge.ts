import type { FileKnowledge, SeenFile } from "../tool.ts";
import type { FileChange } from "../workspace.ts";

interface Known extends FileKnowledge {
  /** The stretches of lines received so far, for a file that is read in pages. */
  pages: [from: number, to: number][];
}

/** What the model has seen of each file, which decides whether it may replace one. */
export class FileKnowledgeBase {
  private readonly known = new Map<string, Known>();
  private readonly undelivered = new Map<string, SeenFile[]>();
  /** For a file that formatters have rewritten: its hash before the first of them, and after each. */
  private readonly formatted = new Map<string, string[]>();

  /** To have seen a file is as good as to have seen what a formatter made of it. */
  get(path: string): FileKnowledge | undefined {
    const known = this.known.get(path);
    const versions = this.formatted.get(path) ?? [];
    const [first, to] = [versions[0], versions.at(-1)];
    if (!first || !to || known?.hash === to) return known;
    if (known && versions.includes(known.hash))
      return { hash: to, whole: known.whole, formatted: { from: known.hash, to } };
    return { hash: known?.hash ?? to, whole: known?.whole ?? false, formatted: { from: first, to } };
  }

  followFormatter(changes: FileChange[]): void {
    for (const { path, before, after } of changes) {
      if (before?.kind !== "file" || after?.kind !== "file") continue;
      const earlier = this.formatted.get(path);
      this.formatted.set(path, [...(earlier?.at(-1) === before.hash ? earlier : [before.hash]), after.hash]);
    }
  }

  learn(seenFiles: SeenFile[]): void {
    for (const seen of seenFiles) {
      // A read that is still on its way shows an older state than this one.
      this.undelivered.delete(seen.path);
      this.formatted.delete(seen.path);
      this.note(seen);
    }
  }

  /** Holds them back until `deliver`, when the request that carries them is sent. */
  expect(seenFiles: SeenFile[]): void {
    for (const seen of seenFiles) {
      if (this.formatted.get(seen.path)?.at(-1) !== seen.hash) this.formatted.delete(seen.path);
      this.undelivered.set(seen.path, [...(this.undelivered.get(seen.path) ?? []), seen]);
    }
  }

  deliver(trimmed: boolean): void {
    for (const seenFiles of this.undelivered.values())
      for (const seen of seenFiles) this.note(trimmed ? { ...seen, extent: "part" } : seen);
    this.undelivered.clear();
  }

  forget(paths: string[]): void {
    this.learn(paths.map((path) => ({ path, hash: null, extent: "part" })));
  }

  /** Hashes are kept, so that a change by someone else is still noticed. */
  startEpoch(): void {
    for (const [path, { hash }] of this.known) this.known.set(path, { hash, whole: false, pages: [] });
  }

  private note({ path, hash, extent }: SeenFile): void {
    if (hash === null) {
      this.known.delete(path);
      return;
    }
    const earlier = this.known.get(path);
    const known = earlier?.hash === hash ? earlier : { hash, whole: false, pages: [] };
    this.known.set(path, known);
    if (extent === "all") known.whole = true;
    if (known.whole || typeof extent === "string") return;
    known.pages.push([extent.from, extent.to]);
    known.pages.sort(([a], [b]) => a - b);
    const reached = known.pages.reduce((line, [from, to]) => (from <= line + 1 ? Math.max(line, to) : line), 0);
    known.whole = reached >= extent.total;
  }
}
