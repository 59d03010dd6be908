import { styleText } from "node:util";
import { type MarkdownTheme, type SelectListTheme, wrapTextWithAnsi } from "@mariozechner/pi-tui";
import { inert, type Style } from "../host.ts";

export const ACCENT = "cyan";
export const MARGIN = "  ";

/** Only the terminal's own sixteen colours are used, so that light and dark backgrounds both work. */
export class Theme {
  constructor(private readonly coloured: boolean) {}

  /** The way onto the screen for any text that is not ours. */
  text(text: string, style?: Style): string {
    const safe = inert(text).replaceAll("\t", "    ");
    return style ? this.styled(style)(safe) : safe;
  }

  /** Wrapped to the width, behind a mark of two columns. */
  paragraph(text: string, width: number, style?: Style, mark = MARGIN): string[] {
    return wrapTextWithAnsi(this.text(text), width - MARGIN.length).map(
      (line, index) => (index === 0 ? mark : MARGIN) + (style ? this.styled(style)(line) : line),
    );
  }

  /** For text that is already inert, and may hold styles. */
  styled(style: Style): (text: string) => string {
    return (text) => (this.coloured && text !== "" ? styleText(style, text, { validateStream: false }) : text);
  }

  get markdown(): MarkdownTheme {
    const [accent, dim] = [this.styled(ACCENT), this.styled("dim")];
    return {
      heading: accent,
      link: accent,
      linkUrl: dim,
      code: this.coloured ? accent : (text) => `\`${text}\``,
      codeBlock: (text) => text,
      codeBlockBorder: dim,
      quote: dim,
      quoteBorder: dim,
      hr: dim,
      listBullet: accent,
      bold: this.styled("bold"),
      italic: this.styled("italic"),
      strikethrough: this.coloured ? this.styled("strikethrough") : (text) => `~~${text}~~`,
      underline: this.styled("underline"),
    };
  }

  get list(): SelectListTheme {
    const [accent, dim] = [this.styled(ACCENT), this.styled("dim")];
    return { selectedPrefix: accent, selectedText: accent, description: dim, scrollInfo: dim, noMatch: dim };
  }
}

/** The toolkit draws a cursor of its own in reverse video. The terminal's is used instead, which input methods follow. */
export function withoutDrawnCursor(line: string): string {
  return line.replace("\x1b[7m", "").replace("\x1b[27m", "");
}
