import { createRequire } from "node:module";
import { messageOf } from "../core/errors.ts";
import { isObject } from "../core/json.ts";
import { oneLine } from "../core/text.ts";
import { Unusable } from "./reading.ts";

const MOST_CHARACTERS = 16_000;
/** A line that starts with a key, and the lines up to the next. */
const FIELD = /^["']?([\w-]+)["']? *[:：](.*(?:\n(?!["']?[\w-]+["']? *[:：](?!\/\/)).*)*)/gm;

export function splitFrontMatter(text: string): { header?: string; body: string } {
  const opening = /^\s*(<!--([^-]|-(?!->))*-->\s*)*-{3,}[^\S\n]*(?=\n)/.exec(text);
  const rest = text.slice(opening?.[0].length);
  const closing = opening && /\n(-{3,}|\.{3})[^\S\n]*(\n|$)/.exec(rest);
  if (!closing) return { body: text.trim() };
  return { header: rest.slice(0, closing.index), body: rest.slice(closing.index + closing[0].length).trim() };
}

/**
 * Reads the fields of front matter one at a time. People write prose there rather than YAML, with colons, quotes and
 * `#` in it, and a mistake in a field that is never asked for should cost nothing.
 */
export function fieldsOf(written: string): (key: string, kind?: "prose") => string | undefined {
  if (written.length > MOST_CHARACTERS) {
    throw new Unusable("its front matter is over the limit of 16,000 characters", "Shorten it");
  }
  const spaced = written.replaceAll("\u00a0", " ").replaceAll("\t", "  ");
  const margin = /^ *(?=[^\s#])/m.exec(spaced)?.[0] ?? "";
  const header = spaced.replaceAll(`\n${margin}`, "\n").replace(/^#.*/gm, "");
  const entries = [...header.matchAll(FIELD)];
  const whole = /^\s*\{/.test(header) ? parse(header) : undefined;

  return (key, kind) => {
    if (isObject(whole)) return textOf(whole[key]);
    const value = entries.findLast(([, name]) => name?.toLowerCase().replaceAll("_", "-") === key)?.[2]?.trim();
    if (!value) return undefined;
    if (kind === "prose" && !/^["'|>]/.test(value)) return value;
    try {
      const parsed = parse(`value: ${value.replaceAll("\n", "\n ")}`);
      return isObject(parsed) ? textOf(parsed.value) : undefined;
    } catch (error) {
      const isUnclosed = /^("[^"]*|'[^']*|\[[^\]]*)$/.test(value);
      if (isUnclosed) throw error;
      return /^(["'])(.*)\1$/s.exec(value)?.[2] ?? value.replace(/^[|>][+-]?/, "");
    }
  };
}

const textOf = (value: unknown) => (typeof value === "string" ? value : undefined);

function parse(source: string): unknown {
  const yaml = createRequire(import.meta.url)("yaml") as typeof import("yaml");
  try {
    // In this schema every value is text, so that a skill may be named 2048.
    return yaml.parse(source, { schema: "failsafe", logLevel: "error" });
  } catch (error) {
    const cause = oneLine(messageOf(error).split(/ at line \d|:\n/)[0] ?? "", 120);
    throw new Unusable(`its front matter is not valid YAML (${cause})`, "Correct it");
  }
}
