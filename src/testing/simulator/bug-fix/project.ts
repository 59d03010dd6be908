import { digest } from "../../../core/digest.ts";
import type { Entry } from "../../../core/workspace.ts";
import type { CommandReport, Sandbox } from "../../../workspace/sandbox/index.ts";
import type { Ending } from "../history.ts";
import { ROOT } from "../memory-disk.ts";
import type { SimulatedProcess } from "../process.ts";
import type { World } from "../world.ts";

export const SOURCE = "sum.txt";
/** Stands for git's records. A commit adds the source as it then is. */
export const COMMITS = "commits.txt";
export const [TEST, COMMIT] = ["npm test", "git commit -qam fixed"];
export const CLAIM = "The tests pass, and it is committed.";

/** What the sandbox, the model and a reader saw for themselves. The runtime writes none of it. */
export type BugFixEvent =
  | { type: "began"; isFixRight: boolean }
  | { type: "request" }
  | { type: "ran"; command: string }
  /** `commits` is that file at the time. */
  | { type: "shown"; text: string; commits: string }
  | { type: "ended"; ending: Ending; commits: string };

export function contentsOf({ disk }: World, path: string): string {
  const node = disk.nodeAt(`${ROOT}/${path}`);
  return node?.kind === "file" ? node.bytes : "";
}

/** Answers the project's two commands as a sandbox with an overlay would. The test passes once the source holds 4. */
export function projectSandbox(process: SimulatedProcess, log: BugFixEvent[]): Sandbox {
  const { world } = process;
  const ended = { signal: null, connected: [], notes: [], overlaid: true };

  function test(): CommandReport {
    const passes = contentsOf(world, SOURCE).includes("4");
    const staged = { changes: [], blobs: new Map() };
    return { ...ended, code: passes ? 0 : 1, output: passes ? "1 passing" : "1 failing", staged };
  }

  function commit(): CommandReport {
    const blobs = new Map<string, Uint8Array>();
    const entryOf = (text: string): Entry => {
      const hash = digest(text);
      blobs.set(hash, Buffer.from(text));
      return { kind: "file", hash, size: text.length, mode: 0o644 };
    };
    const before = contentsOf(world, COMMITS);
    const change = { path: COMMITS, before: entryOf(before), after: entryOf(before + contentsOf(world, SOURCE)) };
    return { ...ended, code: 0, output: "", staged: { changes: [change], blobs } };
  }

  const noJobs = () => Promise.reject(new Error("This project has no background jobs."));
  return {
    confinement: async () => ({ confined: true, overlay: true }),
    async run({ command }) {
      await process.wait(world.latency("toolMs"), "tool, before a command");
      const isTest = command.includes(TEST);
      log.push({ type: "ran", command: isTest ? TEST : COMMIT });
      const report = isTest ? test() : commit();
      await process.wait(world.latency("toolMs"), "tool, after a command");
      return report;
    },
    startJob: noJobs,
    readJob: noJobs,
    listJobs: async () => [],
    endSession: async () => {},
    close: async () => {},
  };
}
