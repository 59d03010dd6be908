import { readdirSync, statSync } from "node:fs";
import { dirname, join, parse } from "node:path";
import type { Environment } from "../core/environment.ts";
import { oneLine } from "../core/text.ts";
import { guidanceProblems } from "../core/wording/guidance.ts";
import { terminalWords } from "../core/wording/terminal.ts";
import { isSensitive } from "../policy/sensitive.ts";
import { homeOf } from "../settings/places.ts";
import { isInside, pathFrom } from "../system/paths.ts";
import { stateFolder } from "../system/state-folder.ts";
import { hiddenCopies } from "../workspace/hidden-copies.ts";
import { fieldsOf, splitFrontMatter } from "./front-matter.ts";
import { placesOf, projectShelves, type Shelf } from "./places.ts";
import { type Fence, locate, orWarn, readText, Unusable } from "./reading.ts";
import { MOST_SKILL_CHARACTERS } from "./skill-file.ts";
import { allSkills } from "./skills.ts";

const PROJECT_SHELVES = [".legato/commands", ".claude/commands"];
const MOST_CHARACTERS = 64_000;
const MOST_SHELF_ENTRIES = 500;
const DEEPEST_FOLDER = 4;
const COMMAND_NAME = /^[\p{L}\p{N}_][\p{L}\p{N}_:.-]{0,99}$/u;

/** A prompt that the user starts by name: a Markdown file, or a skill. */
export interface CustomCommand {
  name: string;
  description: string;
  argumentHint?: string;
  body: string;
}

interface Search {
  env: Environment;
  workspace: string;
  /** Whether policy hides this path, which is relative to the workspace. */
  hides(path: string): boolean;
  /** The built-in commands' names. */
  reserved: string[];
}

/** Of two with one name the nearer to the workspace is kept, and a command comes before a skill. */
export function findCommands({ env, workspace, hides, reserved }: Search) {
  const places = placesOf(env, workspace);
  const { project, userFolder } = places;
  const shelves: Shelf[] = [
    ...projectShelves(project, PROJECT_SHELVES),
    { shelf: join(userFolder, "commands") },
    { shelf: join(homeOf(env), ".claude", "commands") },
  ];
  const [commands, warnings] = [new Map<string, CustomCommand>(), [] as string[]];
  const isCopy = hiddenCopies({ root: workspace }, hides);

  function textOf(real: string, mostCharacters: number): string {
    const path = project && isInside(real, project.fence.folder) ? pathFrom(project.workspace, real) : undefined;
    if (path !== undefined && (hides(path) || isCopy(path))) throw new Unusable("policy hides it", "Move or remove it");
    // The user's own links may lead anywhere, as to a folder of dotfiles, but not to secrets or to Legato's records.
    const isRecord = isInside(real, stateFolder(env)) && !/\.md$/i.test(real);
    if (isRecord || (path === undefined && isSensitive(pathFrom(parse(real).root, real))))
      throw new Unusable(guidanceProblems.sensitive, "Remove the link");
    return readText(real, mostCharacters);
  }

  function add(file: string, name: string, read: () => Omit<CustomCommand, "name">): void {
    orWarn(file, warnings, () => {
      if (reserved.includes(name)) throw new Unusable(`/${name} is a built-in command`, "Rename it");
      if (!COMMAND_NAME.test(name)) throw new Unusable("its name cannot be typed", "Use letters, digits and hyphens");
      if (!commands.has(name)) commands.set(name, { name, ...read() });
    });
  }

  for (const { shelf, fence } of shelves) {
    for (const { path, real } of orWarn(shelf, warnings, () => filesIn(shelf, fence, warnings)) ?? []) {
      const name = pathFrom(shelf, path).slice(0, -".md".length).replaceAll("/", ":").normalize();
      add(path, name, () => commandOf(refuseOpenFrontMatter(textOf(real, MOST_CHARACTERS))));
    }
  }
  // Every run reports the skills that cannot be read.
  for (const { name, description, file } of allSkills(places, [])) {
    add(file, name.normalize().replaceAll(" ", "-"), () => {
      const { body, argumentHint } = commandOf(textOf(file, MOST_SKILL_CHARACTERS));
      const folder = isInside(file, workspace) ? pathFrom(workspace, dirname(file)) : dirname(file);
      return { description, argumentHint, body: terminalWords.skill(name, body, folder) };
    });
  }
  return { commands: [...commands.values()], warnings: [...new Set(warnings)] };
}

/** The body with `$ARGUMENTS` and `$1` to `$9` filled in. Arguments that it has no place for go at its end. */
export function promptOf({ body }: CustomCommand, given: string): string {
  const place = /\$(?:ARGUMENTS\b|([1-9])(?!\d))/g;
  if (!body.match(place)) return given === "" ? body : `${body}\n\n${terminalWords.arguments(given)}`;
  const words = [...given.matchAll(/"([^"]*)"|'([^']*)'|\S+/g)].map(
    ([word, double, single]) => double ?? single ?? word,
  );
  return body.replace(place, (_place, number?: string) => (number ? (words[Number(number) - 1] ?? "") : given));
}

/** Otherwise the fields would be sent as the prompt. A rule above ordinary prose is not front matter. */
function refuseOpenFrontMatter(text: string): string {
  if (splitFrontMatter(text).header === undefined && /^\s*-{3,}[^\S\n]*\n\s*["']?[\w-]+["']? *:/.test(text))
    throw new Unusable("its front matter is never closed", "End it with a --- line");
  return text;
}

function commandOf(text: string): Omit<CustomCommand, "name"> {
  const { header = "", body } = splitFrontMatter(text);
  if (body === "") throw new Unusable("it has no prompt", "Write one below its front matter");
  const field = fieldsOf(header);
  const description = oneLine(field("description", "prose") ?? body.replace(/^#+ /, "").split("\n", 1).join(""), 200);
  return { description, argumentHint: oneLine(field("argument-hint", "prose") ?? "", 60) || undefined, body };
}

function filesIn(shelf: string, fence: Fence | undefined, warnings: string[]): { path: string; real: string }[] {
  const files: { path: string; real: string }[] = [];
  const folders = locate(shelf, fence) ? [{ folder: shelf, depth: 0 }] : [];
  let entries = 0;
  for (const { folder, depth } of folders) {
    const names = (orWarn(folder, warnings, () => readdirSync(folder)) ?? []).filter((name) => !name.startsWith("."));
    entries += names.length;
    if (entries > MOST_SHELF_ENTRIES)
      throw new Unusable(`it has more than ${MOST_SHELF_ENTRIES} entries`, "Keep only the commands that you use");
    for (const path of names.sort().map((name) => join(folder, name))) {
      orWarn(path, warnings, () => {
        const real = locate(path, fence);
        if (real && /\.md$/i.test(path)) files.push({ path, real });
        if (!real || /\.md$/i.test(path) || !statSync(real).isDirectory()) return;
        if (depth >= DEEPEST_FOLDER) throw new Unusable(`it is more than ${DEEPEST_FOLDER} folders deep`, "Move it up");
        folders.push({ folder: path, depth: depth + 1 });
      });
    }
  }
  return files;
}
