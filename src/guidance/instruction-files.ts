import { join } from "node:path";
import { grouped } from "../core/text.ts";
import { guidanceWords } from "../core/wording/guidance.ts";
import { pathFrom } from "../system/paths.ts";
import type { Places } from "./places.ts";
import { exists, type Fence, locate, orWarn, readText, Unusable } from "./reading.ts";

/** A folder gives the first that it has of each list. `CLAUDE.md` beside `AGENTS.md` is nearly always a copy. */
const NAMES = [["AGENTS.md", "CLAUDE.md"], [".claude/CLAUDE.md"]];
const MOST_CHARACTERS = 64_000;
const MOST_CHARACTERS_TOGETHER = 128_000;

export interface InstructionFile {
  path: string;
  /** Where that leads. */
  real: string;
  text: string;
}

export function instructionFilesIn(folder: string, fence: Fence | undefined, warnings: string[]): InstructionFile[] {
  const files: InstructionFile[] = [];
  for (const names of NAMES) {
    const present = orWarn(folder, warnings, () => names.map((name) => join(folder, name)).filter(exists)) ?? [];
    for (const path of present) {
      const file = orWarn(path, warnings, () => {
        const real = locate(path, fence);
        return real && { path, real, text: readText(real, MOST_CHARACTERS).trim() };
      });
      if (!file || file.text === "") continue;
      if (!files.some(({ text }) => text === file.text)) files.push(file);
      break;
    }
  }
  return files;
}

/** The files for the system prompt, the most general first, each with its labelled passage. */
export function readInstructionFiles({ userFolder, project }: Places, warnings: string[]) {
  const sources = [
    { folder: userFolder, owner: undefined },
    ...(project?.folders ?? []).map((folder) => ({ folder, owner: project })),
  ];
  const kept: (InstructionFile & { passage: string })[] = [];
  let room = MOST_CHARACTERS_TOGETHER;
  for (const { folder, owner } of sources) {
    for (const file of instructionFilesIn(folder, owner?.fence, warnings)) {
      if (kept.some(({ real }) => real === file.real)) continue;
      orWarn(file.path, warnings, () => {
        if (file.text.length > room) {
          const limit = grouped(MOST_CHARACTERS_TOGETHER);
          throw new Unusable(
            `the instruction files together are over the limit of ${limit} characters`,
            "Shorten them",
          );
        }
        room -= file.text.length;
        const from = owner ? pathFrom(owner.workspace, file.path) : guidanceWords.fromUser;
        kept.push({ ...file, passage: guidanceWords.file(from, file.text) });
      });
    }
  }
  return kept;
}
