export function countNewlines(text: string, from = 0, to = text.length): number {
  let count = 0;
  for (let at = text.indexOf("\n", from); at >= 0 && at < to; at = text.indexOf("\n", at + 1)) count++;
  return count;
}

/** A last line counts whether or not it ends in a newline. */
export function countLines(text: string): number {
  return countNewlines(text) + (text === "" || text.endsWith("\n") ? 0 : 1);
}

/** How many characters two texts share at their start, and then at the end of what is left. */
export function sharedEnds(a: string, b: string): { start: number; end: number } {
  const most = Math.min(a.length, b.length);
  const block = 4096;
  let start = 0;
  while (start + block <= most && a.slice(start, start + block) === b.slice(start, start + block)) start += block;
  while (start < most && a[start] === b[start]) start++;

  const blockBefore = (text: string, end: number) => text.slice(text.length - end - block, text.length - end);
  let end = 0;
  while (start + end + block <= most && blockBefore(a, end) === blockBefore(b, end)) end += block;
  while (start + end < most && a[a.length - 1 - end] === b[b.length - 1 - end]) end++;
  return { start, end };
}

/** Whether most lines end in CRLF. */
export function usesCrlf(text: string): boolean {
  let count = 0;
  for (let at = text.indexOf("\r\n"); at >= 0; at = text.indexOf("\r\n", at + 2)) count++;
  return count > 0 && count * 2 > countNewlines(text);
}

/** Models write LF whatever the file uses. Text that holds a CRLF has chosen its own endings. */
export function withLineEndings(text: string, crlf: boolean): string {
  return crlf && !text.includes("\r\n") ? text.replaceAll("\n", "\r\n") : text;
}
