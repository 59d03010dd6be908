import { readdirSync } from "node:fs";
import { basename, join } from "node:path";
import { listOf } from "../core/text.ts";
import { guidanceProblems } from "../core/wording/guidance.ts";
import type { Places } from "./places.ts";
import { projectShelves, type Shelf } from "./places.ts";
import { exists, type Fence, locate, orWarn, readText, Unusable } from "./reading.ts";
import { MOST_SKILL_CHARACTERS, readSkillHeader, SKILL_FILE, type SkillHeader } from "./skill-file.ts";

const PROJECT_SHELVES = [".legato/skills", ".agents/skills", ".claude/skills"];
const MOST_SHELF_ENTRIES = 500;
const MOST_LISTED_CHARACTERS = 16_000;

export interface Skill extends SkillHeader {
  /** Real paths. */
  folder: string;
  file: string;
}

/** The skills that the model may load, by name. */
export function findSkills(places: Places, warnings: string[]): Skill[] {
  const offered = allSkills(places, warnings).filter((skill) => !skill.manual);
  return thoseThatFit(offered, warnings).sort((a, b) => (a.name < b.name ? -1 : 1));
}

/** Of two with one name, the one nearer to the workspace is kept. */
export function allSkills({ userFolder, project }: Places, warnings: string[]): Skill[] {
  const shelves: Shelf[] = [...projectShelves(project, PROJECT_SHELVES), { shelf: join(userFolder, "skills") }];
  const skills = new Map<string, Skill>();
  for (const { shelf, fence } of shelves) {
    for (const entry of orWarn(shelf, warnings, () => entriesOf(shelf, fence)) ?? []) {
      orWarn(join(shelf, entry, SKILL_FILE), warnings, () => {
        const skill = readSkill(join(shelf, entry), fence);
        if (!skill) return;
        const nearer = skills.get(skill.name);
        if (!nearer) skills.set(skill.name, skill);
        // One skill is often linked or copied into the folders of several agents.
        else if (nearer.description !== skill.description) {
          throw new Unusable(`${nearer.file} has the same name`, "Rename one of them to use both");
        }
      });
    }
  }
  return [...skills.values()];
}

function entriesOf(shelf: string, fence: Fence | undefined): string[] {
  const real = locate(shelf, fence);
  const entries = real ? readdirSync(real).filter((name) => !name.startsWith(".")) : [];
  if (entries.length <= MOST_SHELF_ENTRIES) return entries.sort();
  throw new Unusable(`it has more than ${MOST_SHELF_ENTRIES} entries`, "Keep only the skills that you use");
}

function readSkill(path: string, fence: Fence | undefined): Skill | undefined {
  const folder = locate(path, fence);
  const file = folder && locate(join(folder, SKILL_FILE), fence);
  if (folder && file)
    return { ...readSkillHeader(readText(file, MOST_SKILL_CHARACTERS), basename(path)), folder, file };
  if (folder && ["skill.md", "Skill.md", "SKILL.MD"].some((name) => exists(join(folder, name)))) {
    throw new Unusable(guidanceProblems.missing, `Spell its name ${SKILL_FILE}`);
  }
  return undefined;
}

/** The list travels with every request, so it is bounded. */
function thoseThatFit(skills: Skill[], warnings: string[]): Skill[] {
  let room = MOST_LISTED_CHARACTERS;
  const firstOut = skills.findIndex(({ name, description }) => {
    room -= name.length + description.length;
    return room < 0;
  });
  if (firstOut < 0) return skills;
  const names = listOf(skills.slice(firstOut).map((skill) => skill.name));
  warnings.push(
    `Skills' names and descriptions are over the limit of 16,000 characters, so these are left out: ${names}. ` +
      "Shorten the descriptions, or remove skills.",
  );
  return skills.slice(0, firstOut);
}
