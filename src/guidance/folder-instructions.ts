import { isAbsolute, join } from "node:path";
import type { FolderInstructions } from "../core/conversation/context.ts";
import { ancestorsOf } from "../core/paths.ts";
import { estimateTokens } from "../core/tokens.ts";
import { guidanceWords } from "../core/wording/guidance.ts";
import { pathFrom } from "../system/paths.ts";
import { type InstructionFile, instructionFilesIn } from "./instruction-files.ts";
import type { Project } from "./places.ts";

/** Other people's code is data, whatever files come with it. `.claude` is read with the folder that holds it. */
const PASSED_OVER =
  /(^|\/)(node_modules|bower_components|site-packages|dist-packages|vendor|Pods|\.git|\.claude)(\/|$)/;

export interface Reader {
  /** Whether policy hides a resolved path from the model. */
  hides(path: string): boolean;
  warn(message: string): void;
}

/** The instruction files below the workspace's root, for one run. `standing` are those in the system prompt. */
export function folderInstructions(project: Project, standing: InstructionFile[], reader: Reader): FolderInstructions {
  const { workspace, fence } = project;
  const warned = new Set<string>();
  return ({ paths, roomTokens, isKnown }) => {
    const folders = new Set(paths.flatMap((path) => (isAbsolute(path) ? [] : [...ancestorsOf(path), path])));
    const warnings: string[] = [];
    const given: ReturnType<FolderInstructions> = [];
    let room = roomTokens;
    for (const folder of folders) {
      if (folder === "." || PASSED_OVER.test(folder) || reader.hides(folder)) continue;
      for (const { path, real, text: written } of instructionFilesIn(join(workspace, folder), fence, warnings)) {
        const file = pathFrom(workspace, path);
        const isHidden = reader.hides(file) || reader.hides(pathFrom(workspace, real));
        if (isHidden || standing.some((other) => other.real === real) || isKnown(file)) continue;
        const whole = guidanceWords.forFolder(folder, guidanceWords.file(file, written));
        const text = estimateTokens(whole) <= room ? whole : guidanceWords.tooLongForFolder(folder, file);
        room -= estimateTokens(text);
        given.push({ file, text });
      }
    }
    for (const warning of warnings) {
      if (!warned.has(warning)) reader.warn(warning);
      warned.add(warning);
    }
    return given;
  };
}
