import fc from "fast-check";
import { expect, test } from "vitest";
import { analyseCommand, grantPattern, mayMatch, surelyMatches } from "../../../src/policy/commands/index.ts";
import { reading, writing } from "./table.ts";

const settings = { seed: 4, numRuns: 1500 };
const quote = (text: string) => `'${text.replaceAll("'", `'\\''`)}'`;

const tokens = `| || && ; & ( ) { } $( \${ $(( )) \` ' " \\ < > << <<< <( [[ ]] * ~ # = -- -c -rf -exec {} $x a=b EOF if then
  fi for in do done case esac sh eval env xargs find git npm run sed awk cd rm sudo alias constructor __proto__`;
const soup = fc
  .array(fc.tuple(fc.constantFrom(...tokens.split(/\s+/), "\n", "\0"), fc.constantFrom(" ", " ", "")), {
    maxLength: 14,
  })
  .map((pairs) => pairs.flat().join(""));
const anyCommand = fc.oneof(soup, soup, fc.string({ unit: "binary" }), fc.constantFrom(...reading, ...writing));

test("any text is analysed without an exception, and findings are printable lines", () => {
  fc.assert(
    fc.property(anyCommand, anyCommand, (command, pattern) => {
      const analysis = analyseCommand(command, { readFile: () => JSON.stringify({ scripts: { run: pattern } }) });
      expect(analysis.unanalysable ?? "").not.toMatch(/(Type|Range|Syntax)Error/);
      expect(analysis.findings.join("")).not.toMatch(/\p{Cc}/u);
      if (analysis.readOnly) expect(analysis).toMatchObject({ destroys: false, usesNetwork: false, findings: [] });
      for (const part of analysis.parts) if (surelyMatches(pattern, part)) expect(mayMatch(pattern, part)).toBe(true);
    }),
    settings,
  );
});

test("a grant covers its own part, and the same words as a deny rule catch it", () => {
  const granted = [...reading, ...writing]
    .flatMap((command) => analyseCommand(command).parts)
    .map((part) => ({ part, pattern: grantPattern(part) }))
    .filter(({ pattern }) => pattern !== undefined);
  expect(granted.length).toBeGreaterThan(300);
  expect(granted.filter(({ part, pattern }) => !surelyMatches(pattern, part) || !mayMatch(pattern, part))).toEqual([]);
});

const places: ((inner: string, other: string) => string)[] = [
  (inner, other) => `${other}\n${inner}`,
  (inner, other) => `${inner}\n${other}`,
  (inner) => `ls && { ${inner}\n}`,
  (inner) => `ls | ( ${inner}\n) | cat`,
  (inner) => `echo "$( ${inner}\n)"`,
  (inner) => `echo \${a:-$( ${inner}\n)}`,
  (inner) => `echo $((1 + $( ${inner}\n)))`,
  (inner) => `cat <( ${inner}\n)`,
  (inner) => `cat < "a$( ${inner}\n)"`,
  (inner) => `a=$( ${inner}\n)`,
  (inner) => `cat <<END${inner.length}\n$( ${inner}\n)\nEND${inner.length}`,
  (inner, other) => `if ${other}\nthen :; else ${inner}\nfi`,
  (inner) => `for a in b; do ${inner}\ndone`,
  (inner) => `while ${inner}\ndo :; done`,
  (inner) => `case a in a) ${inner}\n;; esac`,
  (inner) => `f() { ${inner}\n}`,
  (inner) => `timeout 5 bash -c ${quote(inner)}`,
  (inner) => `eval ${quote(inner)}`,
  (inner) => `trap ${quote(inner)} EXIT`,
  (inner) => `find . -exec sh -c ${quote(inner)} \\;`,
  (inner) => `ls | xargs env sh -c ${quote(inner)}`,
];
const nesting = fc.array(fc.tuple(fc.constantFrom(...places), fc.constantFrom(...reading)), {
  minLength: 1,
  maxLength: 3,
});
const bury = (command: string, layers) => layers.reduce((inner, [place, other]) => place(inner, other), command);

test("a writing part anywhere makes a command not read-only", () => {
  fc.assert(
    fc.property(
      fc.constantFrom(...writing),
      nesting,
      (command, layers) => !analyseCommand(bury(command, layers)).readOnly,
    ),
    settings,
  );
});

test("a deny rule finds its program at any depth", () => {
  fc.assert(
    fc.property(nesting, (layers) =>
      analyseCommand(bury("wipe all", layers)).parts.some((part) => part.words[0] === "wipe" && mayMatch("wipe", part)),
    ),
    settings,
  );
});
