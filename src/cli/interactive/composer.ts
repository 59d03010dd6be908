import { CURSOR_MARKER, Editor, type TUI } from "@mariozechner/pi-tui";
import { inert } from "../host.ts";
import type { Display } from "./display.ts";
import { ACCENT, MARGIN, type Theme, withoutDrawnCursor } from "./theme.ts";

/** The editor wraps all its text for every frame, so more than this comes back folded, as a paste does. */
const LONGEST_UNFOLDED_CHARS = 5000;

/** The message box: the toolkit's editor, with a prompt mark and a hint while it is empty. */
export class Composer extends Editor {
  constructor(
    display: Display,
    private readonly look: Theme,
  ) {
    // This is all that the editor uses of the toolkit's own screen, which clears the scrollback when it redraws.
    const screen = { terminal: display, requestRender: () => display.refresh() } as unknown as TUI;
    super(screen, { borderColor: (rule) => rule, selectList: look.list }, { autocompleteMaxVisible: 8 });
    this.focused = true;
  }

  get isEmpty(): boolean {
    return this.getText() === "";
  }

  /** Gives words back to be edited, ahead of whatever has been typed since. */
  restore(text: string): void {
    const whole = [inert(text), this.getExpandedText()].filter(Boolean).join("\n");
    const isLong = whole.length > LONGEST_UNFOLDED_CHARS;
    this.setText(isLong ? "" : whole);
    if (isLong) this.handleInput(`\x1b[200~${whole}\x1b[201~`);
  }

  /** What was in the box can still be recalled with the arrows. */
  replace(text: string): void {
    this.addToHistory(this.getExpandedText());
    this.setText("");
    this.restore(text);
  }

  lines(width: number, placeholder: string): string[] {
    const { look } = this;
    const inner = width - MARGIN.length;
    const [top = "", ...rest] = this.render(inner);
    // Text is a column narrower than a rule, and is padded with spaces.
    const bottom = rest.findLastIndex((line) => line.startsWith("───") && line.endsWith("─"));
    const rule = (line = "") => look.styled("dim")(`──${line}`);
    const text = this.isEmpty
      ? [CURSOR_MARKER + look.text(placeholder, "dim")]
      : rest
          .slice(0, bottom)
          .map((line) => withoutDrawnCursor(line.replace(CURSOR_MARKER, "").replace("\x1b[7m", CURSOR_MARKER)));
    return [
      rule(top),
      ...text.map((line, index) => (index === 0 ? look.text("› ", ACCENT) : MARGIN) + line),
      rule(rest[bottom]),
      ...rest.slice(bottom + 1),
    ];
  }
}
