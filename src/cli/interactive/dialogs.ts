import { CURSOR_MARKER, fuzzyFilter, Input, matchesKey, visibleWidth } from "@mariozechner/pi-tui";
import { oneLine } from "../../core/text.ts";
import { ACCENT, MARGIN, type Theme, withoutDrawnCursor } from "./theme.ts";

const MOST_SHOWN = 10;

/** A question that takes the place of the message box until it is answered. */
export interface Dialog<Answer> {
  /** Something is typed in it, which leaving would lose. */
  readonly holdsText?: boolean;
  render(theme: Theme, room: { width: number; rows: number; focused: boolean }): string[];
  /** False if the key means nothing here. */
  press(key: string, answer: (answer: Answer) => void): boolean;
}

export interface Choice<Value> {
  label: string;
  value: Value;
  detail?: string;
  /** All the text that a search looks through, if the label is only its start. */
  words?: string;
  /** A letter that picks it, besides its number. */
  key?: "y" | "n";
}

/** Picks by number, or by the arrows and Enter. A list too long to number is narrowed by typing. */
export class Menu<Value> implements Dialog<Value> {
  private at: number;
  private readonly filter?: Input;

  constructor(
    private readonly title: string,
    private readonly choices: Choice<Value>[],
    private readonly options: { hint?: string; selected?: number; searches?: boolean } = {},
  ) {
    this.at = Math.max(0, options.selected ?? 0);
    if (options.searches || choices.length > MOST_SHOWN) this.filter = new Input();
  }

  private get matching(): Choice<Value>[] {
    const typed = this.filter?.getValue() ?? "";
    if (!this.options.searches) return fuzzyFilter(this.choices, typed, ({ label }) => label);
    // Scattered letters would match nearly any long text.
    const wanted = typed.toLowerCase().split(/\s+/);
    return this.choices.filter(({ label, words = label }) =>
      wanted.every((word) => words.toLowerCase().includes(word)),
    );
  }

  render(theme: Theme, { width, rows, focused }: Parameters<Dialog<Value>["render"]>[1]): string[] {
    const { matching, filter } = this;
    const room = Math.max(2, Math.min(MOST_SHOWN, rows - 3));
    const first = Math.max(0, Math.min(this.at - Math.floor(room / 2), matching.length - room));
    const shown = matching.slice(first, first + room);
    const labels = shown.map(({ label, detail }) => (detail ? oneLine(label, 48) : label));
    const widest = Math.max(...labels.map((label, index) => (shown[index]?.detail ? visibleWidth(label) : 0)));
    const lines = shown.flatMap(({ detail }, index) => {
      const isChosen = focused && first + index === this.at;
      const style = isChosen ? ACCENT : focused ? undefined : "dim";
      const lead = theme.text(
        `${MARGIN}${isChosen ? "❯" : " "} ${filter ? "" : `${(first + index + 1) % 10}. `}`,
        style,
      );
      const label = labels[index] ?? "";
      if (detail) {
        const padding = " ".repeat(widest - visibleWidth(label) + 2);
        return lead + theme.text(label, style) + padding + theme.text(oneLine(detail, 200), "dim");
      }
      // What a yes would cover must be read whole, so it wraps.
      const indent = " ".repeat(visibleWidth(lead));
      const wrapped = theme.paragraph(label, width - indent.length + MARGIN.length, style, "");
      return wrapped.map((line, row) => (row === 0 ? lead + line : indent.slice(MARGIN.length) + line));
    });
    const usual = filter ? `Type to narrow: ${matching.length} of ${this.choices.length}` : "↑↓ and Enter, or a number";
    const hint = focused ? theme.paragraph(this.options.hint ?? `${usual} · Esc cancels`, width, "dim") : [];
    const typed = filter?.getValue() ? ` ${theme.text(filter.getValue(), ACCENT)}` : "";
    return [MARGIN + theme.text(this.title, "bold") + typed, ...lines, ...hint];
  }

  press(key: string, answer: (value: Value) => void): boolean {
    const { matching, filter } = this;
    const step = matchesKey(key, "down") ? 1 : matchesKey(key, "up") ? -1 : 0;
    const picked = matchesKey(key, "enter")
      ? matching[this.at]
      : matching.find((choice, index) => !filter && (key === `${(index + 1) % 10}` || key === choice.key));
    if (picked) answer(picked.value);
    else if (step !== 0) this.at = (this.at + step + matching.length) % Math.max(1, matching.length);
    else if (!filter) return false;
    else {
      filter.handleInput(key);
      this.at = 0;
    }
    return true;
  }
}

/** One line of text. A secret is never drawn. */
export class Field implements Dialog<string> {
  private readonly input = new Input();

  constructor(
    private readonly title: string,
    private readonly options: { hint?: string; placeholder?: string; secret?: boolean } = {},
  ) {
    this.input.focused = true;
  }

  get holdsText(): boolean {
    return this.input.getValue() !== "";
  }

  render(theme: Theme, { width }: { width: number }): string[] {
    const { hint = "Enter confirms · Esc cancels", placeholder = "", secret } = this.options;
    const { length } = this.input.getValue();
    const [drawn = ""] = this.input.render(width - MARGIN.length);
    const shown =
      length === 0
        ? CURSOR_MARKER + theme.text(placeholder, "dim")
        : secret
          ? "•".repeat(Math.min(length, width - 6)) + CURSOR_MARKER
          : withoutDrawnCursor(drawn).slice("> ".length);
    return [
      ...theme.paragraph(this.title, width, "bold"),
      `${MARGIN}${theme.text("›", ACCENT)} ${shown}`,
      ...theme.paragraph(hint, width, "dim"),
    ];
  }

  press(key: string, answer: (text: string) => void): boolean {
    if (matchesKey(key, "enter")) answer(this.input.getValue().trim() || (this.options.placeholder ?? ""));
    else this.input.handleInput(key);
    return true;
  }
}
