import type { Cause, FileDiff } from "../../trace/model.ts";
import { DIFF_STYLES, inert, type Screen, type Style } from "../host.ts";
import { clipped, padded, wrapped } from "../width.ts";
import { joined, type Tone, withheldText } from "./words.ts";

export const STYLES = { good: "green", bad: "red", warn: "yellow", quiet: "dim" } satisfies Record<Tone, Style>;
const WIDEST = 140;
const LABEL_WIDTH = 9;

/** One line of inert text, whose width can be measured. */
export function flat(text: string): string {
  return inert(text).replace(/\t/g, "  ").replace(/\n/g, "␊");
}

/** Writes text that keeps within the terminal's width. */
export class ReportWriter {
  readonly width: number;

  constructor(readonly out: Screen) {
    this.width = Math.min(Math.max(out.columns, 30), WIDEST);
  }

  clip(indent: number, text: string, style?: Style): void {
    this.out.line(" ".repeat(indent) + clipped(flat(text), this.width - indent), style);
  }

  /** `lead` starts the first line, and the others hang under the text. */
  wrap(lead: string, text: string, style?: Style): void {
    const lines = text.split(/\r?\n/).flatMap((line) => wrapped(flat(line), this.width - lead.length));
    for (const [index, line] of lines.entries())
      this.out.line(((index === 0 ? lead : " ".repeat(lead.length)) + line).trimEnd(), style);
  }

  field(label: string, text: string | undefined | false, style?: Style): void {
    if (text) this.wrap(`  ${padded(label, LABEL_WIDTH)}`, text, style);
  }

  cause({ whose, round, message }: Cause): void {
    this.wrap("  ", `First cause: ${joined(whose, round !== undefined && `round ${round}`)}`, ["bold", "red"]);
    this.wrap("    ", message);
  }

  /** Every line, whole. */
  diff(indent: number, diff: FileDiff[]): void {
    const lead = " ".repeat(indent);
    for (const file of diff) {
      this.wrap(lead, file.title, "bold");
      for (const line of file.lines) this.wrap(lead + line.charAt(0), line.slice(1), DIFF_STYLES[line.charAt(0)]);
      if (file.withheld) this.wrap(lead, withheldText(file) ?? "", "dim");
    }
  }

  /** The first changed lines. A file is named unless it is the call's target. */
  shortDiff(indent: number, diff: FileDiff[], most: number, target: string | null): void {
    const lines = diff.flatMap((file) => {
      const changed = file.lines.filter((line) => /^[+-]/.test(line));
      const title = file.path !== target || changed.length === 0 ? [file.title] : [];
      return [...title, ...changed, ...(file.withheld ? [withheldText(file) ?? ""] : [])];
    });
    const shown = lines.length > most + 1 ? lines.slice(0, most) : lines;
    for (const line of shown) this.clip(indent, line, DIFF_STYLES[line.charAt(0)] ?? "dim");
    if (shown !== lines) this.clip(indent, `… ${lines.length - most} more lines`, "dim");
  }
}
