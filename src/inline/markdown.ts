import type { NearMissPlace } from "../core/scanning.ts";
import { oneLine } from "../core/text.ts";

export interface QuotedTag {
  tool: string;
  tag: string;
  place: NearMissPlace;
  selfClosing: boolean;
}

/** Such as `<ACT:name`, `<act>name`, `<act name="name"`, `&lt;act:name` and `[act:name`. */
const MISSPELT = /^\s{0,40}(?!<act:\w)(?:<|&lt;|\[)?[Aa][Cc][Tt](?: ?[:>_.] ?| name="|(?<=<act) )([\w-]+)[^>]{0,100}>?/;
/** In a fence this is more likely some other XML. */
const WITHOUT_PREFIX = /^<([\w-]+)(?:[\s/][^>]{0,100})?(?:>|$)/;

/** Follows just enough Markdown to tell where a tag stands: fences, quotes, indentation and inline code. */
export class Markdown {
  private line = "";
  private blank = true;
  private ticks = false;
  private fence?: string;

  get inFence(): boolean {
    return this.fence !== undefined;
  }

  get atColumnZero(): boolean {
    return this.line === "";
  }

  get lineIsBlank(): boolean {
    return this.blank;
  }

  get lineHasCode(): boolean {
    return this.ticks;
  }

  add(text: string): void {
    this.line += text;
    this.blank &&= text.trim() === "";
    this.ticks ||= text.includes("`");
  }

  /** Gives the tags that the line held outside inline code. */
  endLine(tools: { has(name: string): boolean } | undefined): QuotedTag[] {
    const { line } = this;
    this.line = "";
    this.blank = true;
    this.ticks = false;
    const tags = line.includes("<act:") ? this.tagsIn(line) : [];
    const [tag, tool = ""] = MISSPELT.exec(line) ?? (this.inFence ? null : WITHOUT_PREFIX.exec(line)) ?? [];
    if (tag && tools?.has(tool)) tags.unshift({ tool, tag: oneLine(tag, 120), place: "misspelt", selfClosing: false });
    const [, marks, rest = ""] = /^\s*(?:(?:[-*+]|\d{1,9}[.)]) +)?(`{3,}|~{3,})(.*)/s.exec(line) ?? [];
    if (marks === undefined) return tags;
    if (this.fence === undefined) this.fence = marks.startsWith("`") && rest.includes("`") ? undefined : marks;
    else if (marks.startsWith(this.fence) && rest.trim() === "") this.fence = undefined;
    return tags;
  }

  private tagsIn(line: string): QuotedTag[] {
    const spans = this.inFence ? [] : codeSpans(line);
    const indent = line.length - line.trimStart().length;
    const tags: QuotedTag[] = [];
    let span = 0;
    for (const { index, 0: tag, 1: tool = "" } of line.matchAll(/<act:([\w.-]{1,128})[^<>]{0,400}>?/g)) {
      while ((spans[span]?.end ?? Infinity) < index) span++;
      if ((spans[span]?.start ?? Infinity) < index) continue;
      const unfenced = line[indent] === ">" ? "quote" : index === indent ? "indented" : "mid-line";
      tags.push({
        tool,
        tag: oneLine(tag, 120),
        place: this.inFence ? "fence" : unfenced,
        selfClosing: tag.endsWith("/>"),
      });
    }
    return tags;
  }
}

function codeSpans(line: string) {
  const closed: { start: number; end: number }[] = [];
  let opener: { index: number; length: number } | undefined;
  for (const { index, 0: ticks } of line.matchAll(/`+/g)) {
    if (!opener) opener = { index, length: ticks.length };
    else if (opener.length === ticks.length) {
      closed.push({ start: opener.index, end: index });
      opener = undefined;
    }
  }
  return closed;
}
