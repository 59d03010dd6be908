import type { FolderInstructions } from "../core/conversation/context.ts";
import type { Environment } from "../core/environment.ts";
import type { Tool } from "../core/tool.ts";
import { guidanceWords } from "../core/wording/guidance.ts";
import { isInside, pathFrom } from "../system/paths.ts";
import { folderInstructions, type Reader } from "./folder-instructions.ts";
import { readInstructionFiles } from "./instruction-files.ts";
import { type Places, placesOf } from "./places.ts";
import { orWarn, Unusable } from "./reading.ts";
import { skillTool } from "./skill-tool.ts";
import { findSkills } from "./skills.ts";

const SHOW_REMEDY = "If a rule is only meant to guard it from changes, give that rule `risk: write`";

export interface Guidance {
  /**
   * The text for one run's system prompt, and a line for the user about each file that policy `hides` from that run. The
   * text is empty if nothing was found, and the same for the same files, so that it can be cached.
   */
  forPrompt(hides: Reader["hides"]): { instructions: string; withheld: string[] };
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
  function forPrompt(hides: Reader["hides"]) {
    const withheld: string[] = [];
    const isShown = (file: string, real = file) =>
      orWarn(file, withheld, () => {
        if (isHiddenIn(places, [file, real], hides)) throw new Unusable("policy hides it", SHOW_REMEDY);
        return true;
      });
    const shownFiles = files.filter(({ path, real }) => isShown(path, real));
    const shownSkills = skills.filter(({ file }) => isShown(file));
    const passages = [
      ...(shownFiles.length > 0 ? [guidanceWords.heading, ...shownFiles.map(({ passage }) => passage)] : []),
      ...(shownSkills.length > 0 ? [guidanceWords.skills(shownSkills)] : []),
    ];
    return { instructions: passages.join("\n\n"), withheld };
  }
  const tools = skills.length > 0 ? [skillTool(skills, places.project?.workspace)] : [];
  const inFolders = (reader: Reader) => places.project && folderInstructions(places.project, files, reader);
  return { forPrompt, tools, warnings, inFolders };
}

/** Policy is about the project's files, and not about those in the user's settings folder. */
function isHiddenIn({ project }: Places, files: string[], hides: Reader["hides"]): boolean {
  if (!project) return false;
  return files.some((file) => isInside(file, project.fence.folder) && hides(pathFrom(project.workspace, file)));
}
