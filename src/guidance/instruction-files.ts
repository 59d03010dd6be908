import { join } from "node:path";
import { guidanceWords } from "../core/wording/guidance.ts";
import { pathFrom } from "../system/paths.ts";
import type { Places } from "./places.ts";
import { exists, locate, orWarn, readText, Unusable } from "./reading.ts";

const NAMES = ["AGENTS.md", "CLAUDE.md"];
const MOST_CHARACTERS = 64_000;
const MOST_CHARACTERS_TOGETHER = 128_000;

/** One labelled passage for each folder that has a file, the most general first. */
export function readInstructionFiles({ userFolder, project }: Places, warnings: string[]): string[] {
  const sources = [
    { folder: userFolder, owner: undefined },
    ...(project?.folders ?? []).map((folder) => ({ folder, owner: project })),
  ];
  const seen = new Set<string>();
  let room = MOST_CHARACTERS_TOGETHER;
  return sources.flatMap(({ folder, owner }) => {
    const file = orWarn(folder, warnings, () => NAMES.map((name) => join(folder, name)).find(exists));
    if (!file) return [];
    const text = orWarn(file, warnings, () => {
      const real = locate(file, owner?.fence);
      if (!real || seen.has(real)) return "";
      seen.add(real);
      const whole = readText(real, MOST_CHARACTERS).trim();
      if (whole.length <= room) return whole;
      const limit = MOST_CHARACTERS_TOGETHER.toLocaleString("en-US");
      throw new Unusable(`the instruction files together are over the limit of ${limit} characters`, "Shorten them");
    });
    if (!text) return [];
    room -= text.length;
    return guidanceWords.file(owner ? pathFrom(owner.workspace, file) : guidanceWords.fromUser, text);
  });
}
