import type { Confinement, Policy } from "../core/policy.ts";
import { type Assessment, assess } from "./assess.ts";
import { type FileFacts, type Lists, listsOf } from "./boundaries.ts";
import { analyseCommand } from "./commands/index.ts";
import type { PolicyLayer } from "./layer.ts";
import type { Mode } from "./modes.ts";
import { type ActiveRule, activate, redactionsOf } from "./rules.ts";
import { type Call, commandsOf, isOnOverlay, subjectsOf } from "./subjects.ts";
import { type ActiveTotal, activateTotals } from "./totals.ts";

export interface EngineOptions {
  /** Highest first. */
  layers: PolicyLayer[];
  /** Files of the workspace that hooks run, which are guarded like settings. */
  scripts?: string[];
  /** Reads a file of the workspace, so that analysis can look behind `npm run`. */
  readFile(path: string): string | undefined;
  /** Absent where there is no workspace to look at. */
  files?: FileFacts;
  /** The workspace's volume takes `DB` and `db` for one name. */
  caseInsensitive?: boolean;
  /** Default `posix`, except on Windows. */
  shell?: "posix" | "other";
}

/** What a judgement needs from outside. */
interface Circumstances {
  mode: Mode;
  confinement?: Confinement;
  before: Map<ActiveTotal, number>;
}

/** The layers, compiled. It waits for nothing, so examples can be checked while a file loads. */
export interface Engine extends Pick<Policy, "redactions"> {
  rules: ActiveRule[];
  totals: ActiveTotal[];
  lists: Lists;
  assess(call: Call, circumstances: Circumstances): Assessment;
}

export function createEngine(options: EngineOptions): Engine {
  const {
    layers,
    readFile,
    caseInsensitive = false,
    shell = process.platform === "win32" ? "other" : "posix",
  } = options;
  const [rules, totals] = [activate(layers, caseInsensitive), activateTotals(layers)];
  const lists = listsOf(layers, rules, caseInsensitive, options.files, options.scripts);
  return {
    rules,
    totals,
    lists,
    redactions: (tool, principal) => redactionsOf(rules, { tool, principal }),
    assess(call, { mode, confinement, before }) {
      const analyses = commandsOf(call).map((command) => analyseCommand(command, { shell, readFile }));
      const subjects = subjectsOf(call, analyses, isOnOverlay(call, confinement));
      return assess({ mode, call, subjects, analyses, confinement, lists }, rules, totals, before);
    },
  };
}
