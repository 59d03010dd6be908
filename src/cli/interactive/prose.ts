import { Markdown, setCapabilities } from "@mariozechner/pi-tui";
import { MARGIN, type Theme } from "./theme.ts";

/** Markdown is parsed again for each frame, and some of it slowly, so a longer block is shown as plain text. */
const LONGEST_PARSED_CHARS = 20_000;
const FENCE = /^\s*(`{3,}|~{3,})(.*)$/;
/** Marks that the renderer would drop though they carry meaning: a task's box, an image's address, 2*3*4, __init__. */
const LITERAL = /\[(?=[ xX]\] )|!(?=\[)|(?<=[\w)])\*(?=[A-Za-z\d(])|\b__[a-z_]{1,40}__\b/g;
/** They pass through it as noncharacters, which unlike a backslash also come out right inside code. */
const [MARKS, STAND_INS] = ["[!*_", "\ufdd0\ufdd1\ufdd2\ufdd3"];
const CJK_LETTER = String.raw`(?=\p{L})[\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{scx=Hangul}]`;
const CJK_MARK = String.raw`(?=[\p{P}\p{S}])[\u2014-\u2026\u3001-\u303f\u30fb\ufe30-\ufe4f\uff01-\uff65]`;
/**
 * CommonMark wants a space outside emphasis that starts or ends with punctuation, and CJK text has no spaces. These are
 * the places between such punctuation and its stars. Stars in `*.ts` or `3*（4+5）` are not among them.
 */
const INSIDE_STARS = new RegExp(
  [
    String.raw`(?<=${CJK_MARK})(?=\*+${CJK_LETTER}|\*{2,}[\p{L}\p{N}])`,
    String.raw`(?<=${CJK_LETTER}\*{1,3}|[\p{L}\p{N}]\*{2,3})(?=${CJK_MARK})`,
    String.raw`(?<=[:.,;!?)\]"'%\x60])(?=\*{2,}${CJK_LETTER})`,
    String.raw`(?<=${CJK_LETTER}\*{2,3})(?=[(["'\x60])`,
  ].join("|"),
  "gu",
);
/** The parser takes it for a letter. It has no width, and is taken out again, of code too. */
const FILLER = "\u2063";

/** Markdown as it streams in. Each block is given up once nothing that follows could change it. */
export class Prose {
  private text = "";
  private scanned = 0;
  private fence?: string;
  private afterBlank = false;

  /** Gives the blocks that this piece has finished. */
  add(piece: string): string[] {
    this.text += piece;
    const blocks: string[] = [];
    for (;;) {
      // An indented line still belongs to the list item before it.
      if (this.afterBlank && /\S/.test(this.text.charAt(this.scanned))) {
        blocks.push(this.text.slice(0, this.scanned));
        this.text = this.text.slice(this.scanned);
        this.scanned = 0;
        this.afterBlank = false;
      }
      const end = this.text.indexOf("\n", this.scanned);
      if (end < 0) return blocks.filter((block) => block.trim() !== "");
      this.read(this.text.slice(this.scanned, end).trimEnd());
      this.scanned = end + 1;
    }
  }

  get unfinished(): string {
    return this.text;
  }

  private read(line: string): void {
    const [, mark, rest] = FENCE.exec(line) ?? [];
    if (mark && !this.fence && !rest?.includes("`")) this.fence = mark;
    else if (this.fence && mark?.startsWith(this.fence) && rest === "") this.fence = undefined;
    this.afterBlank = !this.fence && line === "";
  }
}

export function markdownLines(text: string, width: number, theme: Theme): string[] {
  const block = text.replace(/^\s*\n/, "").trimEnd();
  if (block === "") return [];
  if (block.length > LONGEST_PARSED_CHARS) return theme.paragraph(block, width);
  // A link shows its address, so that its words cannot pass for another place.
  setCapabilities({ images: null, trueColor: false, hyperlinks: false });
  try {
    const source = theme.text(block).replace(LITERAL, (marks) => swapped(marks, MARKS, STAND_INS));
    const lines = new Markdown(source.replace(INSIDE_STARS, FILLER), 0, 0, theme.markdown).render(
      width - MARGIN.length,
    );
    return lines.map((line) => (MARGIN + swapped(line, STAND_INS, MARKS).replaceAll(FILLER, "")).trimEnd());
  } catch {
    // Thousands of nested quotes overflow the parser's stack.
    return theme.paragraph(block, width);
  }
}

function swapped(text: string, from: string, to: string): string {
  return [...from].reduce((result, character, index) => result.replaceAll(character, to.charAt(index)), text);
}

/** A block that is still arriving. Of a long one, only the end can be seen anyway. */
export function unfinishedLines(text: string, width: number, theme: Theme): string[] {
  return text.length > LONGEST_PARSED_CHARS
    ? theme.paragraph(text.slice(-LONGEST_PARSED_CHARS / 4).toWellFormed(), width)
    : markdownLines(text, width, theme);
}
