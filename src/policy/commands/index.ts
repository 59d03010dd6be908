import type { AnalysisOptions, CommandAnalysis } from "./types.ts";
import { Walker } from "./walker.ts";

export { mayHideFailure } from "./exit-status.ts";
export { type FileEdits, fileEditsOf } from "./file-edits.ts";
export { grantPattern } from "./grants.ts";
export { matchesAsWritten, mayMatch, patternProblem, surelyMatches } from "./patterns.ts";
export { widerPattern } from "./prefixes.ts";
export type { AnalysisOptions, CommandAnalysis, CommandPart } from "./types.ts";

/** Says what a shell command would do, without running it. Never throws. */
export function analyseCommand(command: string, options: AnalysisOptions = {}): CommandAnalysis {
  return new Walker(options).analyse(command);
}
