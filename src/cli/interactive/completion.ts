import { type AutocompleteItem, type AutocompleteProvider, fuzzyFilter } from "@mariozechner/pi-tui";
import { ripgrep } from "../../tools/search/ripgrep.ts";
import { inert } from "../host.ts";

const MOST_FILES = 20_000;
const MOST_SUGGESTED = 50;
const LIST_WITHIN_MS = 1500;
const LIST_KEPT_MS = 5000;
const COMMAND = /^\/[\p{L}\p{N}_:.-]*$/u;
const MENTION = /(?<=^|\s)@[^\s"]*$/;

interface Offered {
  name: string;
  about: string;
  takes?: string;
}

/** Completes `/commands`, and `@files` that are neither ignored nor hidden. */
export class Completion implements AutocompleteProvider {
  private offered?: { at: number; commands: Promise<Offered[]> };
  private listing?: { at: number; files: Promise<string[]> };

  constructor(
    private readonly commands: () => Promise<Offered[]>,
    private readonly root: string,
    private readonly isHidden: (path: string) => boolean,
  ) {}

  async getSuggestions(lines: string[], row: number, column: number) {
    const prefix = typedAt(lines, row, column);
    if (prefix === undefined) return null;
    const items = prefix.startsWith("/") ? await this.commandsLike(prefix) : await this.filesLike(prefix.slice(1));
    return items.length > 0 ? { items, prefix } : null;
  }

  applyCompletion(lines: string[], row: number, column: number, { value }: AutocompleteItem) {
    const typed = typedAt(lines, row, column);
    // Quick typing outruns the list, whose choice may then be for fewer letters.
    const isStale = typed === undefined || fuzzyFilter([value], typed, (text) => text).length === 0;
    if (isStale) return { lines, cursorLine: row, cursorCol: column };
    const line = lines[row] ?? "";
    const start = `${line.slice(0, column - typed.length)}${value} `;
    return { lines: lines.with(row, start + line.slice(column)), cursorLine: row, cursorCol: start.length };
  }

  private async commandsLike(typed: string): Promise<AutocompleteItem[]> {
    if (!this.offered || Date.now() - this.offered.at > LIST_KEPT_MS)
      this.offered = { at: Date.now(), commands: this.commands() };
    const items = (await this.offered.commands).map(({ name, about, takes }) => ({
      value: `/${name}`,
      label: `/${name}`,
      description: inert(takes ? `${takes} · ${about}` : about),
    }));
    const exact = items.filter(({ value }) => value === typed);
    return exact.length > 0 ? exact : items.filter(({ value }) => value.startsWith(typed));
  }

  private async filesLike(typed: string): Promise<AutocompleteItem[]> {
    if (!this.listing || Date.now() - this.listing.at > LIST_KEPT_MS)
      this.listing = { at: Date.now(), files: this.list() };
    return fuzzyFilter(await this.listing.files, typed, (path) => path)
      .slice(0, MOST_SUGGESTED)
      .map((path) => ({ value: /^[\p{L}\p{N}_./-]+$/u.test(path) ? `@${path}` : `@"${path}"`, label: path }));
  }

  private async list(): Promise<string[]> {
    const files: string[] = [];
    const signal = AbortSignal.timeout(LIST_WITHIN_MS);
    try {
      for await (const found of ripgrep({ root: this.root, under: ".", flags: ["--files"], separator: "\0", signal })) {
        const path = String(found).replace(/^(\.\/)+/, "");
        if (inert(path) === path && !/["\n\t]/.test(path) && !this.isHidden(path)) files.push(path);
        if (files.length >= MOST_FILES) break;
      }
    } catch {
      // Those found in time are still worth offering.
    }
    return files;
  }
}

function typedAt(lines: string[], row: number, column: number): string | undefined {
  const before = lines[row]?.slice(0, column) ?? "";
  return (lines.length === 1 ? COMMAND.exec(before)?.[0] : undefined) ?? MENTION.exec(before)?.[0];
}
