import { createRequire } from "node:module";
import { messageOf } from "../core/errors.ts";
import { isObject } from "../core/json.ts";
import { oneLine } from "../core/text.ts";
import { Unusable } from "./reading.ts";

export const SKILL_FILE = "SKILL.md";
export const MOST_SKILL_CHARACTERS = 200_000;
const MOST_HEADER_CHARACTERS = 16_000;
const MOST_DESCRIPTION_CHARACTERS = 1024;
/** Wider than the specification's lower-case rule, since skills in use often break that. */
const NAME = /^[\p{L}\p{N}][\p{L}\p{M}\p{N}_.: -]{0,63}$/u;

export interface SkillHeader {
  name: string;
  description: string;
  /** Its author wants only a person to start it. */
  manual: boolean;
}

export function splitSkill(text: string): { header: string; body: string } {
  const opening = /^---[ \t]*(?=\n)/.exec(text.trimStart());
  const rest = text.trimStart().slice(opening?.[0].length);
  const closing = opening && /\n---[ \t]*(\n|$)/.exec(rest);
  if (!closing)
    throw new Unusable("it has no front matter", "Start it with a name and a description between --- lines");
  return { header: rest.slice(0, closing.index), body: rest.slice(closing.index + closing[0].length).trim() };
}

export function readSkillHeader(text: string, folderName: string): SkillHeader {
  const fields = parseHeader(splitSkill(text).header);
  const name = typeof fields.name === "string" || !fields.name ? String(fields.name || folderName).trim() : "";
  if (!NAME.test(name)) throw new Unusable("its name cannot be used", "Use up to 64 letters, digits and hyphens");
  const description = typeof fields.description === "string" ? fields.description.replace(/\s+/g, " ").trim() : "";
  if (!description) throw new Unusable("it has no description", "Say in one what the skill does and when to use it");
  if (description.length > MOST_DESCRIPTION_CHARACTERS) {
    throw new Unusable("its description is over the limit of 1,024 characters", "Shorten it");
  }
  return { name, description, manual: /^(true|yes)$/i.test(String(fields["disable-model-invocation"])) };
}

function parseHeader(header: string): Record<string, unknown> {
  if (header.length > MOST_HEADER_CHARACTERS) {
    throw new Unusable("its front matter is over the limit of 16,000 characters", "Shorten it");
  }
  const yaml = createRequire(import.meta.url)("yaml") as typeof import("yaml");
  // In this schema every value is text, so that a skill may be named 2048.
  const parse = (source: string): unknown => yaml.parse(source, { schema: "failsafe", logLevel: "error" });
  try {
    const fields = parse(withProseQuoted(header.replaceAll("\u00a0", " ")));
    return isObject(fields) ? fields : {};
  } catch (error) {
    const cause = oneLine(messageOf(error).split(":\n")[0] ?? "", 120);
    throw new Unusable(`its front matter is not valid YAML (${cause})`, "Correct it");
  }
}

/** Authors write a value as one line of prose, but YAML rejects a colon inside it and cuts it short at a `#`. */
function withProseQuoted(header: string): string {
  return header.replace(
    /^(description|argument-hint): +([^\s"'|>#].*)$(?!\n+[ \t]+\S)/gm,
    (_line, key: string, prose: string) => `${key}: ${JSON.stringify(prose)}`,
  );
}
