import { readFileSync, statSync } from "node:fs";
import { createRequire } from "node:module";
import { LegatoError, messageOf } from "../core/errors.ts";
import { Field, type KeyPath } from "../core/field.ts";
import { oneLine } from "../core/text.ts";
import { codeOf } from "../system/errors.ts";
import { plainText } from "../workspace/input-files.ts";

const LARGEST_BYTES = 256 * 1024;
const DEEPEST = 32;
const MOST_ALIASES = 100;

const REMEDIES: Record<string, string> = {
  MULTIPLE_DOCS: "a second document starts here. Remove the --- line.",
  TAB_AS_INDENT: "the line is indented with a tab. Use spaces.",
  TAG_RESOLVE_FAILED: "YAML reads a value that starts with ! as a tag. Put the value in quotes.",
  RESOURCE_EXHAUSTION: `it is nested more than ${DEEPEST} deep. Flatten it.`,
};

/** Nothing if there is no such file. */
export function readSettingsBytes(file: string): Uint8Array | undefined {
  let problem: string;
  try {
    const stat = statSync(file);
    if (stat.isFile() && stat.size <= LARGEST_BYTES) return readFileSync(file);
    problem = stat.isFile() ? "is over the limit of 256 KB. Make it smaller" : "is not a regular file. Name a file";
  } catch (error) {
    const code = codeOf(error);
    if (code === "ENOENT" || code === "ENOTDIR") return undefined;
    problem = `cannot be read (${code}). Check its permissions`;
  }
  throw new LegatoError("usage", `${file} ${problem}.`);
}

export function parseSettings(bytes: Uint8Array, file: string): Field {
  const yaml = createRequire(import.meta.url)("yaml") as typeof import("yaml");
  const text = plainText(bytes, file).replace(/\r\n?/g, "\n");
  const lineCounter = new yaml.LineCounter();
  const placeAt = (offset: number) => `${file}:${Math.max(1, lineCounter.linePos(offset).line)}`;
  const fail = (offset: number, cause: string): never => {
    throw new LegatoError("usage", `${placeAt(offset)}: ${cause}`);
  };

  // The parser's own check for repeated keys takes quadratic time.
  const options = { lineCounter, merge: true, prettyErrors: false, stringKeys: true, uniqueKeys: false };
  const document = yaml.parseDocument(text, options);
  const pasted = /^(```|[ \t]*\u00a0|[ \t-]*\w+:\u00a0)/m.exec(text);
  if (pasted?.[0] === "```") fail(pasted.index, "this is a Markdown fence. Remove it, and the one at the end.");
  if (pasted) fail(pasted.index, "the line has a no-break space, as from a web page. Use plain spaces.");
  const [problem] = [...document.errors, ...document.warnings];
  if (problem)
    fail(problem.pos[0], REMEDIES[problem.code] ?? `this is not valid YAML: ${oneLine(problem.message, 160)}.`);

  let aliases = 0;
  yaml.visit(document, {
    Node(_key, node, ancestors) {
      const offset = node.range?.[0] ?? 0;
      if (ancestors.length > DEEPEST * 2) fail(offset, `it is nested more than ${DEEPEST} deep. Flatten it.`);
      if (yaml.isMap(node)) {
        const seen = new Set<unknown>();
        for (const { key } of node.items) {
          if (!yaml.isScalar(key)) continue;
          if (seen.has(key.value))
            fail(key.range?.[0] ?? offset, "this key is already set above. Keep one of the two.");
          seen.add(key.value);
        }
      }
      if (!yaml.isAlias(node)) return;
      if (++aliases > MOST_ALIASES) fail(offset, `there are more than ${MOST_ALIASES} aliases. Use fewer.`);
      const target = node.resolve(document);
      if (!target) fail(offset, "YAML reads a value that starts with * as an alias. Put the value in quotes.");
      else if (ancestors.includes(target)) fail(offset, "this alias stands inside what it names. Remove it.");
    },
  });

  const placeOf = (path: KeyPath) => {
    let node: unknown = document.contents;
    let offset = document.contents?.range[0] ?? 0;
    for (const step of path) {
      const pair = yaml.isMap(node)
        ? node.items.find(({ key }) => yaml.isScalar(key) && key.value === step)
        : undefined;
      node = yaml.isSeq(node) ? node.items[Number(step)] : pair?.value;
      const marker = pair?.key ?? node;
      if (yaml.isNode(marker)) offset = marker.range?.[0] ?? offset;
    }
    return placeAt(offset);
  };
  try {
    return new Field(document.toJS({ maxAliasCount: MOST_ALIASES * 10 }) ?? {}, placeOf);
  } catch (error) {
    return fail(0, `its aliases cannot be expanded (${oneLine(messageOf(error), 80)}). Write the values out.`);
  }
}
