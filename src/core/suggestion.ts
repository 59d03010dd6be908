/** The likely intended name, or else all of them. */
export function suggestion(given: string, known: readonly string[]): string {
  const plain = (name: string) => name.slice(0, 40).toLowerCase().replace(/[-_ ]/g, "");
  const [nearest] = known
    .map((name) => ({ name, edits: editDistance(plain(given), plain(name)) }))
    .filter(({ name, edits }) => edits <= Math.max(1, Math.floor(name.length / 3)))
    .sort((a, b) => a.edits - b.edits);
  return nearest ? `Did you mean ${nearest.name}?` : `Use one of: ${known.join(", ")}.`;
}

/** Swapping two neighbours counts as one edit. */
export function editDistance(a: string, b: string): number {
  const rows = [Array.from({ length: b.length + 1 }, (_cell, column) => column)];
  const at = (row: number, column: number) => rows[row]?.[column] ?? Infinity;
  for (let i = 1; i <= a.length; i++) {
    const row = [i];
    rows.push(row);
    for (let j = 1; j <= b.length; j++) {
      const swapped = a[i - 1] === b[j - 2] && a[i - 2] === b[j - 1] ? at(i - 2, j - 2) + 1 : Infinity;
      row.push(Math.min(at(i - 1, j) + 1, at(i, j - 1) + 1, at(i - 1, j - 1) + Number(a[i - 1] !== b[j - 1]), swapped));
    }
  }
  return at(a.length, b.length);
}
