import type { FolderInstructions } from "../core/context.ts";
import type { Environment } from "../core/environment.ts";
import type { Tool } from "../core/tool.ts";
import { guidanceWords } from "../core/wording/guidance.ts";
import { folderInstructions, type Reader } from "./folder-instructions.ts";
import { readInstructionFiles } from "./instruction-files.ts";
import { placesOf } from "./places.ts";
import { skillTool } from "./skill-tool.ts";
import { findSkills } from "./skills.ts";

export interface Guidance {
  /** For the system prompt. Empty if nothing was found, and the same for the same files, so that it can be cached. */
  instructions: string;
  /** `load_skill`, if there are skills. */
  tools: Tool[];
  /** One line for the user about each thing that was left out. */
  warnings: string[];
  /** The instruction files below the workspace's root, which are read as one run comes to them. */
  inFolders(reader: Reader): FolderInstructions | undefined;
}

/** Reads the user's and the project's `AGENTS.md` files and skills. A file that cannot be used is only a warning. */
export function loadGuidance({
  env,
  workspace,
  alone,
}: {
  env: Environment;
  workspace?: string;
  alone?: boolean;
}): Guidance {
  const places = placesOf(env, workspace, alone);
  const warnings: string[] = [];
  const files = readInstructionFiles(places, warnings);
  const skills = findSkills(places, warnings);
  const passages = [
    ...(files.length > 0 ? [guidanceWords.heading, ...files.map(({ passage }) => passage)] : []),
    ...(skills.length > 0 ? [guidanceWords.skills(skills)] : []),
  ];
  const tools = skills.length > 0 ? [skillTool(skills, places.project?.workspace)] : [];
  const inFolders = (reader: Reader) => places.project && folderInstructions(places.project, files, reader);
  return { instructions: passages.join("\n\n"), tools, warnings, inFolders };
}
