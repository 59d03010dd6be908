import { oneLine } from "../core/text.ts";
import { fieldsOf, splitFrontMatter } from "./front-matter.ts";
import { Unusable } from "./reading.ts";

export const SKILL_FILE = "SKILL.md";
export const MOST_SKILL_CHARACTERS = 200_000;
/** Twice the specification's limit, since a description's last sentences often say when to use the skill. */
const MOST_DESCRIPTION_CHARACTERS = 2048;
/** Wider than the specification's lower-case rule, since skills in use often break that. */
const NAME = /^[\p{L}\p{N}@_]\P{C}{0,63}$/u;
/** What stands in for a description that is not given. */
const TITLE_AND_PARAGRAPH = /^#+ (.+)\n(?: *\n|#.*\n)*([^#\s].*(?:\n[^#\n].*)*)/;

export interface SkillHeader {
  name: string;
  description: string;
  /** Its author wants only a person to start it. */
  manual: boolean;
}

export function readSkillHeader(text: string, folderName: string): SkillHeader {
  const { header, body } = splitFrontMatter(text);
  const opening = TITLE_AND_PARAGRAPH.exec(body)?.slice(1).join(": ");
  if (header === undefined && !opening)
    throw new Unusable("it has no front matter", "Start it with a name and a description between --- lines");
  const field = fieldsOf(header ?? "");
  const name = field("name")?.trim() || folderName;
  if (!NAME.test(name)) throw new Unusable("its name cannot be used", "Use up to 64 letters, digits and hyphens");
  const description = oneLine(field("description", "prose") ?? opening ?? "", MOST_DESCRIPTION_CHARACTERS);
  if (!description) throw new Unusable("it has no description", "Say in one what the skill does and when to use it");
  return { name, description, manual: /^(true|yes)$/i.test(field("disable-model-invocation") ?? "") };
}
