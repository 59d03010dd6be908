/** Programs that change nothing, each with the options that would make it run something else. */
const readers = new Map<string, RegExp | undefined>([
  ..."grep egrep fgrep ls cat head tail wc test diff cmp stat pwd echo which true false"
    .split(" ")
    .map((name): [string, undefined] => [name, undefined]),
  ["rg", /^--(pre|hostname-bin)/],
]);

// Nothing that the shell would expand, redirect or read as a separator, other than a pipe.
const token = /[ \t]*(?:(\|)|((?:[\p{L}\p{N}_./:=,+@%-]|'[^']*'|"[^"$`\\]*")+))/guy;

/** True only for one simple command, or a pipeline of them, whose words are literal and whose programs only read. */
export function isPlainlyReadOnly(command: string): boolean {
  const text = command.trim();
  const stages: string[][] = [[]];
  let consumed = 0;
  for (const [whole, pipe, word = ""] of text.matchAll(token)) {
    consumed += whole.length;
    if (pipe) stages.push([]);
    else stages.at(-1)?.push(word.replace(/['"]/g, ""));
  }
  return (
    consumed === text.length &&
    stages.every(
      ([program = "", ...args]) => readers.has(program) && !args.some((arg) => readers.get(program)?.test(arg)),
    )
  );
}
