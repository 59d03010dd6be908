import { computed, literal, mayBe, mayStartWith, wordSet } from "../arguments.ts";
import { isSweeping, locate, staysInWorkspace } from "../folders.ts";
import type { Argument, Conduct, Folders } from "../types.ts";

const FLAGS = wordSet(`-H -L -P -E -a -and -o -or -not -print -print0 -ls -prune -quit -true -false -empty -depth
  -xdev -mount -follow -daystart -readable -writable -executable -nouser -nogroup -noleaf`);
const WITH_VALUE =
  /^-(i?(name|path|wholename|regex|lname)|regextype|x?type|m(ax|in)depth|size|[acm](time|min)|[ac]?newer|newer[acm][acmt]|perm|user|group|[ug]id|links|inum|samefile|fstype|printf)$/;
const NARROWING = /^-(i?(name|path|wholename|regex)|empty|size|[acm](time|min)|newer)$/;

export interface FindCommand {
  conduct: Conduct;
  /** What `-exec` and its relatives run. `elsewhere` means in the folder of each match. */
  runs: { argv: Argument[]; elsewhere: boolean }[];
}

export function readFind(args: Argument[], folders: Folders): FindCommand {
  const runs: FindCommand["runs"] = [];
  const roots: Argument[] = [];
  const actions: string[] = [];
  for (let at = 0; at < args.length; at++) {
    const arg = args[at] as Argument;
    const word = arg.value ?? "";
    if (/^-(exec|ok)(dir)?$/.test(word)) {
      const ends = ({ value }: Argument, end: number) =>
        end > at && (value === ";" || (value === "+" && args[end - 1]?.value === "{}"));
      const found = args.findIndex(ends);
      const end = found < 0 ? args.length : found;
      const argv = args.slice(at + 1, end);
      if (argv.some((inner) => mayBe(inner, ";") || (inner.value === undefined && mayBe(inner, "+")))) actions.push("");
      const start = roots.length > 1 || word.endsWith("dir") ? "./" : (roots[0]?.prefix ?? "./");
      const many = args[end]?.value === "+";
      const fill = (inner: Argument) =>
        inner.text.includes("{}")
          ? computed(inner.text, inner.prefix.split("{}")[0] || (inner.value ? start : ""), many || inner.many)
          : inner;
      runs.push({ argv: argv.map(fill), elsewhere: word.endsWith("dir") });
      at = end;
    } else if (WITH_VALUE.test(word)) {
      const value = args[++at];
      if (value?.many) actions.push("");
    } else if (FLAGS.has(word) || /^[()!,]$/.test(word)) continue;
    else {
      if (mayStartWith(arg, "-")) actions.push(word);
      if (!word.startsWith("-")) roots.push(arg);
    }
  }
  if (actions.length === 0) return { conduct: { readOnly: true }, runs };
  if (!actions.includes("-delete")) return { conduct: { note: "has an action that may write" }, runs };

  const beforeDelete = args.slice(
    0,
    args.findIndex(({ value }) => value === "-delete"),
  );
  const narrowed = beforeDelete.some(({ text }) => NARROWING.test(text));
  const destroys = (roots.length > 0 ? roots : [literal(".")]).some((root) =>
    narrowed ? !locate(root.value, folders).every(staysInWorkspace) : isSweeping(root, folders),
  );
  const note = destroys ? "may remove the whole workspace or files outside it" : "removes files";
  return { conduct: { destroys, note }, runs };
}
