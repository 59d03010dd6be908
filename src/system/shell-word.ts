/** The text as one word of a command for this machine's shell. */
export function shellWord(word: string): string {
  if (/^[\w@./:-]+$/.test(word)) return word;
  return process.platform === "win32" ? `"${word}"` : `'${word.replaceAll("'", "'\\''")}'`;
}
