const REPEATS = 3;

/** Measures several times, and gives the samples in rising order. */
export async function repeat(measure) {
  const samples = [];
  while (samples.length < REPEATS) samples.push(await measure());
  return samples.sort((a, b) => a - b);
}

export const median = (sorted) => sorted[Math.floor(sorted.length / 2)];
export const whole = (figure) => (figure === Infinity ? "timed out" : Math.round(figure).toLocaleString("en-US"));
export const tenths = (figure) => (figure < 100 ? figure.toFixed(1) : whole(figure));

export function withRange(sorted, show = whole) {
  if (sorted.length === 1) return show(sorted[0]);
  return `${show(median(sorted))} (${show(sorted[0])} to ${show(sorted.at(-1))})`;
}

/** Rows, keyed by their column headings, as an aligned Markdown table. */
export function table(rows) {
  const headings = Object.keys(rows[0]);
  const body = rows.map((row) =>
    headings.map((name) => (typeof row[name] === "number" ? whole(row[name]) : row[name])),
  );
  const widths = headings.map((name, column) => Math.max(name.length, ...body.map((cells) => cells[column].length)));
  const line = (cells) => `| ${cells.map((cell, column) => cell.padEnd(widths[column])).join(" | ")} |`;
  return [headings, widths.map((width) => "-".repeat(width)), ...body].map(line).join("\n");
}
