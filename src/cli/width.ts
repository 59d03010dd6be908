import { createRequire } from "node:module";

/** ASCII and the marks that our own reports draw with. Each takes one cell. */
const NARROW = /^[ -~\u00a0·»…⋮␊─━│├┤╳█░✓✗]*$/;

// Loaded on first use, because they set up Unicode tables that would slow the start of every command.
const stringWidth = () => (createRequire(import.meta.url)("string-width") as typeof import("string-width")).default;
const wrapAnsi = () => (createRequire(import.meta.url)("wrap-ansi") as typeof import("wrap-ansi")).default;

/** The terminal cells that a line takes. */
export function widthOf(text: string): number {
  return NARROW.test(text) ? text.length : stringWidth()(text);
}

export function padded(text: string, width: number, alignRight = false): string {
  const padding = " ".repeat(Math.max(0, width - widthOf(text)));
  return alignRight ? padding + text : text + padding;
}

/** Cuts the end off a line that is too wide. */
export function clipped(text: string, width: number): string {
  return widthOf(text) <= width ? text : `${fitting(text, width - 1).join("")}…`;
}

/** Cuts the start off instead, since the end of a path says most. */
export function clippedAtStart(text: string, width: number): string {
  if (widthOf(text) <= width) return text;
  const end = fitting([...text].reverse(), width - 1);
  return `…${end.reverse().join("")}`;
}

function fitting(characters: Iterable<string>, width: number): string[] {
  const kept: string[] = [];
  let room = width;
  for (const character of characters) {
    room -= widthOf(character);
    if (room < 0) break;
    kept.push(character);
  }
  return kept;
}

/** Breaks a line at spaces, or inside a word that is too long. Its indentation is kept. */
export function wrapped(text: string, width: number): string[] {
  if (widthOf(text) <= width) return [text];
  const lines = wrapAnsi()(text, Math.max(2, width), { hard: true, trim: false });
  return lines.split(/\n ?/);
}
