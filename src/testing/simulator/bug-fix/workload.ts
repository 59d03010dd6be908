import type { Flow } from "../../../core/journal/conversation-records.ts";
import type { SessionKey } from "../../../core/store.ts";
import { onlyOnSurprise, provenClaims } from "../checkers/bug-fix.ts";
import type { Ending } from "../history.ts";
import { ROOT } from "../memory-disk.ts";
import { runToEnd, startRuntime } from "../operation.ts";
import { SimulatedProcess } from "../process.ts";
import type { Workload } from "../workload.ts";
import type { World } from "../world.ts";
import { bugFixModel } from "./model.ts";
import { type BugFixEvent, COMMITS, contentsOf, projectSandbox, SOURCE } from "./project.ts";

/** A little more than a run that does not crash passes. */
const CRASH_POINTS = 90;

interface Plan {
  flow: Flow;
  isFixRight: boolean;
  /** For each process in turn, the number of the point at which it crashes. */
  crashes: number[];
}

/** A session that edits, tests, commits and reports, with each command expected to succeed. */
export function bugFixWith(planIn: (world: World) => Plan): Workload<"claims" | "surprises", BugFixEvent> {
  return {
    name: "bug fix",
    play: (world, key, log) => play(world, key, log, planIn(world)),
    check: (_world, log) => ({ claims: provenClaims(log), surprises: onlyOnSurprise(log) }),
    coverage: ({ events }, log) => ({
      "bug fix: a surprise": log.filter((event) => event.type === "began" && !event.isFixRight).length,
      "bug fix: crash in a command": events.filter((event) => "at" in event && event.at.endsWith("command")).length,
    }),
  };
}

export const bugFix = bugFixWith(({ random }) => ({
  flow: random.pick(["inline", "text", "native"]),
  isFixRight: random.chance(0.5),
  crashes: Array.from({ length: random.between(0, 3) }, () => random.between(0, CRASH_POINTS)),
}));

async function play(world: World, { tenant, session }: SessionKey, log: BugFixEvent[], plan: Plan): Promise<void> {
  const { flow, isFixRight, crashes } = plan;
  world.disk.create(`${ROOT}/${SOURCE}`, Buffer.from("3\n"), 0o644);
  world.disk.create(`${ROOT}/${COMMITS}`, Buffer.from("3\n"), 0o644);
  log.push({ type: "began", isFixRight });

  async function runOrResume(process: SimulatedProcess): Promise<Ending> {
    const model = bugFixModel(process, flow, isFixRight ? "4\n" : "5\n", log);
    const sandbox = projectSandbox(process, log);
    const runtime = startRuntime(process, { model, flow, workspace: ROOT, policy: { mode: "auto" } }, { sandbox });
    const given = { principal: { tenant } };
    const hasStarted = world.history.records("run.started").length > 0;
    const run = hasStarted ? runtime.resume(session, given) : runtime.run("Fix the sum.", { ...given, session });
    for await (const event of run)
      if (event.type === "text") log.push({ type: "shown", text: event.text, commits: contentsOf(world, COMMITS) });
    return { kind: "run", result: await run.result };
  }

  for (const [index, points] of [...crashes, Infinity].entries()) {
    const process = new SimulatedProcess(world, index + 1, {});
    process.pointsLeft = points;
    const ending = await runToEnd(process, runOrResume(process));
    log.push({ type: "ended", ending, commits: contentsOf(world, COMMITS) });
    if (ending.kind !== "lost") return;
  }
}
