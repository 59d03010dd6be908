import type { Facts } from "../../core/journal/records.ts";
import type { SessionKey } from "../../core/store.ts";
import { FLOWS } from "../../inline/flows.ts";
import { checkHistory } from "./checkers/index.ts";
import { coverageOf } from "./coverage.ts";
import type { Ending, Operation } from "./history.ts";
import { plannedCalls } from "./history.ts";
import { perform } from "./operation.ts";
import { type FaultRates, SimulatedProcess } from "./process.ts";
import { drawAnswer, placesToGoBackTo, waitingCalls } from "./questions.ts";
import type { Workload } from "./workload.ts";
import type { World } from "./world.ts";

/** After this many operations no more faults are injected, so that the session can finish. */
const OPERATIONS_WITH_FAULTS = 7;
const MOST_OPERATIONS = 16;

/** A person has the model work, and after each ending or crash resumes, says more, answers, rolls back or leaves. */
export const modelRuns = {
  name: "model runs",
  play: (world, key) => playSession(world, key, nextOperation),
  check: ({ history, scenario }) => checkHistory(history, scenario),
  coverage: coverageOf,
} satisfies Workload;

/** What a user knows when choosing the next operation. */
export interface Situation {
  last?: Operation;
  ending?: Ending;
  /** Faults may still strike. */
  injectsFaults: boolean;
  anyFrozen: boolean;
}

/** Runs each operation that the user chooses in a new process, under every kind of fault, until the user leaves. */
export async function playSession(
  world: World,
  key: SessionKey,
  choose: (world: World, situation: Situation) => Operation | undefined,
): Promise<void> {
  const { random, scheduler } = world;
  const frozen = new Set<SimulatedProcess>();
  const wakeSome = () => {
    for (const process of frozen) {
      if (random.chance(0.3)) continue;
      frozen.delete(process);
      scheduler.after(random.between(0, random.pick([0, 50, 500, 1e6])), () => process.wake());
    }
  };

  let { flow } = world.scenario;
  let operation = choose(world, { injectsFaults: true, anyFrozen: false });
  for (let count = 1; operation && count <= MOST_OPERATIONS; count++) {
    const injectsFaults = count <= OPERATIONS_WITH_FAULTS;
    const process = new SimulatedProcess(world, count, drawFaultRates(world, injectsFaults, operation));
    const cancelAfterMs =
      injectsFaults && random.chance(0.12) ? random.between(0, random.pick([20, 300, 3000])) : undefined;
    const ending = await perform(process, {
      operation,
      key,
      flow,
      cancelAfterMs,
      mayPark: injectsFaults,
      onAcquired: wakeSome,
    });
    if (ending.kind === "hung") return;
    if (process.state === "frozen") frozen.add(process);
    if (injectsFaults && frozen.size === 0 && random.chance(ending.kind === "lost" ? 0.5 : 0.1)) cutPower(process);
    if (random.chance(0.08)) flow = random.pick(FLOWS);
    operation = choose(world, { last: operation, ending, injectsFaults, anyFrozen: frozen.size > 0 });
  }
  for (const process of frozen) process.wake();
  await scheduler.drain();
  world.history.add({ type: "closed", tree: world.disk.tree(), when: scheduler.now, process: 0, deposed: false });
}

/** A power cut loses what the process left unflushed, whether it had crashed or finished. */
function cutPower(process: SimulatedProcess): void {
  const { cache, history } = process.world;
  // The reference model follows a half-done change by looking at the disk, so that must stay as it is.
  const planned = plannedCalls(history);
  if (history.records("call.settled").some(({ facts }) => facts.outcome === "unknown" && planned.has(facts.call)))
    return;
  process.logFault("power-cut", cache.cutPower(process.clock.now() + 1).join(", "));
}

/** The operation went through, so nothing in the session is left half done. */
function isAtRest(ending: Ending): boolean {
  return ending.kind === "run" || (ending.kind === "rollback" && ending.result.status === "done");
}

function drawFaultRates({ random }: World, injectsFaults: boolean, { kind }: Operation): FaultRates {
  // A rollback has far fewer points at which a fault can strike, so its rate is doubled.
  const rate = (share: number) =>
    injectsFaults && random.chance(share) ? random.pick([0.008, 0.02, 0.05]) * (kind === "rollback" ? 2 : 1) : 0;
  return { crash: rate(0.5), freeze: rate(0.2), "journal-full": rate(0.1), "disk-full": rate(0.2) * 5 };
}

function nextOperation(world: World, { last, ending, injectsFaults, anyFrozen }: Situation): Operation | undefined {
  const { random, history } = world;
  if (!last || !ending) return { kind: "run" };
  if (isAtRest(ending) && waitingCalls(history).length === 0 && (!injectsFaults || random.chance(0.4)))
    return undefined;
  if (history.records("run.started").length === 0) return { kind: "run" };
  if (!injectsFaults) return { kind: "resume" };
  const mayTakeBack = canTakeBack(world);
  if (last.kind === "rollback" && !isAtRest(ending) && (mayTakeBack || !last.options.undo) && random.chance(0.6)) {
    const force = ending.kind === "rollback" && ending.result.status === "conflict";
    return { kind: "rollback", options: { ...last.options, dryRun: false, force } };
  }

  const isDone = ending.kind === "run" && ending.result.status === "done";
  // A frozen process may still send its request, so until it wakes nobody can say whether the call took effect.
  const resolution = anyFrozen ? undefined : resolutionOf(world);
  const answer = drawAnswer(world);
  const choice = random.weighted({
    answer: answer ? 3 : 0,
    resume: isDone ? 0.3 : isAtRest(ending) ? 2 : 6,
    run: waitingCalls(history).length > 0 ? 5 : 2,
    rollback: history.calls.size > 0 ? 3 : 0,
    takeBack: mayTakeBack ? 6 : 0,
    resolve: resolution ? 3 : 0,
  });
  if (choice === "answer" && answer) return answer;
  if (choice === "resolve" && resolution) return resolution;
  if (choice === "takeBack") return { kind: "rollback", options: { undo: true } };
  if (choice !== "rollback") return { kind: choice === "run" ? "run" : "resume" };
  const to = random.chance(0.5) ? random.pick(placesToGoBackTo(history)) : undefined;
  return { kind: "rollback", options: { to, dryRun: random.chance(0.1) } };
}

/** The reference model can predict the undoing of a rollback only if no call has run since. */
function canTakeBack({ history }: World): boolean {
  let latest: Facts<"undo.started"> | undefined;
  let possible = false;
  for (const { type, facts } of history.records("undo.started", "undo.ended", "call.started")) {
    if (type === "undo.started") latest = facts;
    else if (type === "call.started") possible = false;
    else if (facts.applied) possible = !latest?.round && !latest?.reverts;
  }
  return possible;
}

/** Looks into a service's call of unknown outcome, and reports the truth. */
function resolutionOf({ history, scenario }: World): Operation | undefined {
  const resolved = history.records("call.resolved").map((record) => record.facts.call);
  const open = [...history.calls.values()].find(
    ({ id, settlements: [settlement] }) =>
      settlement?.outcome === "unknown" &&
      scenario.services.some(({ name }) => name === settlement.tool) &&
      !resolved.includes(id),
  );
  if (!open) return undefined;
  const applied = history.events.some(
    (event) => event.type === "tool" && event.action === "land" && event.call === open.id,
  );
  return { kind: "resolve", call: open.id, applied };
}
