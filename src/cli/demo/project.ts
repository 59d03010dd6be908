import type { Piece, Reply } from "../../testing/script.ts";

export const TASK = "Build a small command that splits a bill between friends, with tests and a README.";

export const FILES: Record<string, string> = {
  "package.json": `{
  "name": "split-bill",
  "type": "module",
  "bin": "src/cli.js",
  "scripts": { "test": "node --test" }
}
`,
  "src/money.js": `// Amounts are whole cents, so that no share is ever lost to rounding.
export function toCents(text) {
  if (!/^\\d+(\\.\\d{1,2})?$/.test(text)) throw new Error(\`\${text} is not an amount\`);
  return Math.round(Number(text) * 100);
}

export function format(cents) {
  return (cents / 100).toFixed(2);
}
`,
  "src/split.js": `// Cents that do not divide evenly go to the first people, one each.
export function split(cents, people) {
  if (!Number.isInteger(people) || people < 1) throw new Error("there must be at least one person");
  const share = Math.floor(cents / people);
  return Array.from({ length: people }, (_, index) => share + (index < cents % people ? 1 : 0));
}
`,
  "src/cli.js": `import { format, toCents } from "./money.js";
import { split } from "./split.js";

const [amount = "100", people = "3"] = process.argv.slice(2);
for (const [index, share] of split(toCents(amount), Number(people)).entries()) {
  console.log(\`person \${index + 1} pays \${format(share)}\`);
}
`,
  "test/split.test.js": `import assert from "node:assert/strict";
import { test } from "node:test";
import { split } from "../src/split.js";

test("the shares add up to the bill", () => {
  assert.deepEqual(split(10000, 3), [3334, 3333, 3333]);
});

test("nobody cannot pay", () => {
  assert.throws(() => split(100, 0));
});
`,
  "README.md": `# split-bill

Splits a bill to the cent.

    node src/cli.js 100 3
    npm test
`,
};

/** The scripted model's one mistake: it puts this file beside the workspace instead of inside it. */
const MISTAKE = { path: "test/split.test.js", wrongPath: "../test/split.test.js" };
const ANSWER = "The project is ready: `node src/cli.js 100 3` splits a bill, and `npm test` checks it.";

const paths = Object.keys(FILES);
const mistakeAt = paths.indexOf(MISTAKE.path);
const firstTry = (path: string) => (path === MISTAKE.path ? MISTAKE.wrongPath : path);
const tag = (path: string, as = path) => `<act:write_file path="${as}">\n${FILES[path]}</act:write_file>\n`;
const call = (path: string, as = path): Piece => ({ call: "write_file", args: { path: as, content: FILES[path] } });

export function inlineScript(): Reply[] {
  return [
    ["I'll write the project now.\n", ...paths.map((path) => tag(path, firstTry(path))), ANSWER],
    [
      "That path was outside the workspace. Carrying on inside it.\n",
      ...paths.slice(mistakeAt).map((path) => tag(path)),
      ANSWER,
    ],
  ];
}

/** The best that a conventional loop can do: one batch, and a repair that repeats no content. */
export function batchedScript(): Reply[] {
  const redo = (path: string, index: number): Piece => ({
    call: "redo",
    args: { call: `c${mistakeAt + index + 1}`, path },
  });
  return [paths.map((path) => call(path, firstTry(path))), paths.slice(mistakeAt).map(redo), ANSWER];
}

export function oneAtATimeScript(): Reply[] {
  const repair: Reply = [{ call: "redo", args: { call: `c${mistakeAt + 1}`, path: MISTAKE.path } }];
  return [
    ...paths.flatMap((path): Reply[] => [[call(path, firstTry(path))], ...(path === MISTAKE.path ? [repair] : [])]),
    ANSWER,
  ];
}
