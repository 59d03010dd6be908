const PLAIN = /^[ -~]*$/;
const ZERO_WIDTH = /[\p{Mn}\p{Me}\p{Cf}]/u;
const WIDE =
  /[\u1100-\u115f\u2e80-\u303e\u3041-\ua4cf\uac00-\ud7a3\uf900-\ufaff\ufe30-\ufe6f\uff01-\uff60\uffe0-\uffe6\u{20000}-\u{3fffd}\p{Emoji_Presentation}]/u;

function cellsOf(character: string): number {
  if (character < "\u00a0") return 1;
  return ZERO_WIDTH.test(character) ? 0 : WIDE.test(character) ? 2 : 1;
}

/** The terminal cells that a line takes. Chinese, Japanese, Korean and emoji take two each. */
export function widthOf(text: string): number {
  return PLAIN.test(text) ? text.length : [...text].reduce((sum, character) => sum + cellsOf(character), 0);
}

export function padded(text: string, width: number, alignRight = false): string {
  const padding = " ".repeat(Math.max(0, width - widthOf(text)));
  return alignRight ? padding + text : text + padding;
}

/** The longest start of `text` that fits. */
function fitting(text: string, width: number): string {
  let [end, used] = [0, 0];
  for (const character of text) {
    used += cellsOf(character);
    if (used > width) break;
    end += character.length;
  }
  return text.slice(0, end);
}

export function clipped(text: string, width: number): string {
  return fitting(text, width) === text ? text : `${fitting(text, width - 1)}…`;
}

/** Loses its start instead, since the end of a path says most. */
export function clippedAtStart(text: string, width: number): string {
  const reversed = (of: string) => [...of].reverse().join("");
  return reversed(clipped(reversed(text), width));
}

/** Breaks a line at spaces, or anywhere in text that has few. */
export function wrapped(text: string, width: number): string[] {
  const lines: string[] = [];
  for (let rest = text; rest !== "" || lines.length === 0; ) {
    const fits = fitting(rest, Math.max(2, width));
    const space = fits === rest ? -1 : rest.lastIndexOf(" ", fits.length);
    const breaksAtSpace = space > fits.length / 2;
    lines.push(breaksAtSpace ? rest.slice(0, space) : fits);
    rest = rest.slice(breaksAtSpace ? space + 1 : fits.length);
  }
  return lines;
}
