import { LegatoError } from "../../core/errors.ts";
import type { Flow } from "../../core/journal/conversation-records.ts";
import type { Approver } from "../../core/policy.ts";
import type { SessionKey, Store } from "../../core/store.ts";
import { type Runtime, type SessionOptions, wireRuntime } from "../../runtime.ts";
import { faultyDisk } from "./faulty-disk.ts";
import { faultyStore } from "./faulty-store.ts";
import type { Ending, Operation } from "./history.ts";
import { ROOT } from "./memory-disk.ts";
import { scriptedModel } from "./model.ts";
import type { SimulatedProcess } from "./process.ts";
import { MAX_ROUNDS } from "./scenario.ts";
import { hostTools } from "./services.ts";

/** A run reports these as its status, but they are not in its journal. */
const MACHINERY_FAILURES = ["store-unavailable", "store-damaged", "lease-lost", "rollback-failed", "workspace"];

interface Launch {
  operation: Operation;
  key: SessionKey;
  flow: Flow;
  cancelAfterMs: number | undefined;
  /** Whether the approver may leave a question for later. */
  mayPark: boolean;
  onAcquired(): void;
}

type WiringOptions = Parameters<typeof wireRuntime>;

/** The real runtime, on the process's clock, store and disk. */
export function startRuntime(
  process: SimulatedProcess,
  options: WiringOptions[0],
  { onAcquired, ...internals }: WiringOptions[1] & { onAcquired?(): void } = {},
): Runtime {
  // The methods that it lacks only list, audit and delete sessions.
  const store = faultyStore(process, onAcquired) as Store;
  return wireRuntime(
    { ...options, store, env: { LEGATO_HOME: "/state" } },
    { ...internals, clock: process.clock, disk: faultyDisk(process) },
  );
}

/** Runs the world until nothing more is due, and says how the process's `work` ended. */
export async function runToEnd(process: SimulatedProcess, work: Promise<Ending> | Promise<void>): Promise<Ending> {
  const { scheduler, store } = process.world;
  let ending: Ending = { kind: "hung", why: "it waits for something that will never come" };
  void work.then((reached): Ending => reached ?? { kind: "returned" }, brokenBy).then((reached) => (ending = reached));
  if (!(await scheduler.drain())) ending = { kind: "hung", why: "it never comes to rest" };
  else if (process.state !== "alive") ending = { kind: "lost" };
  // This stands for the store finding that the holder is dead, or that its lease has run out.
  if (process.lease) await store.release(process.lease);
  return ending;
}

/** Has a new process start the real runtime and do one thing with it, and runs the world until that is over. */
export async function perform(process: SimulatedProcess, launch: Launch): Promise<Ending> {
  const { world } = process;
  const { operation, key, flow, cancelAfterMs } = launch;
  process.log({ type: "began", operation, flow });
  // While calls may be left waiting, an outside agent often has no approver at hand.
  const isAttended = operation.kind === "calls" ? !launch.mayPark || world.random.chance(0.5) : world.scenario.attended;
  const runtime = startRuntime(
    process,
    {
      model: operation.kind === "calls" ? undefined : scriptedModel(process, flow),
      flow,
      workspace: ROOT,
      tools: hostTools(process),
      policy: { mode: world.scenario.mode },
      onApproval: isAttended ? approver(process, launch.mayPark) : undefined,
      limits: { maxRounds: MAX_ROUNDS, maxFailedRounds: 4, idleTimeoutMs: 20_000 },
    },
    { onAcquired: launch.onAcquired },
  );

  const interrupt = new AbortController();
  const cancel = () => {
    process.logFault("cancel", operation.kind);
    interrupt.abort();
  };
  const clearCancelTimer = cancelAfterMs === undefined ? undefined : process.schedule(cancelAfterMs, cancel);
  const given = { principal: { tenant: key.tenant }, abortSignal: interrupt.signal };
  const ending = await runToEnd(
    process,
    invoke(process, runtime, operation, key.session, given).finally(clearCancelTimer),
  );
  process.log({ type: "ended", operation, ending, tree: world.disk.tree() });
  return ending;
}

async function invoke(
  process: SimulatedProcess,
  runtime: Runtime,
  operation: Operation,
  session: string,
  given: SessionOptions,
): Promise<Ending> {
  if (operation.kind === "calls") {
    const calls = operation.calls.map(async ({ tool, args, key }) => {
      const result = await runtime.session(session, given).call(tool, args, { key });
      if (process.state === "alive") process.log({ type: "result", key, result });
    });
    await Promise.allSettled(calls);
    await Promise.all(calls);
    return { kind: "called" };
  }
  if (operation.kind === "rollback") {
    return { kind: "rollback", result: await runtime.rollback(session, { ...given, ...operation.options }) };
  }
  if (operation.kind === "answer") {
    await runtime.approvals[operation.verb](session, operation.call, given);
    return { kind: "answered" };
  }
  if (operation.kind === "resolve") {
    await runtime.resolve(session, operation.call, { ...given, applied: operation.applied });
    return { kind: "returned" };
  }
  const run = operation.kind === "run" ? runtime.run("Do it.", { ...given, session }) : runtime.resume(session, given);
  let round = 0;
  for await (const event of run) {
    if (event.type === "round.started") round = event.round;
    if (event.type === "text" && round > 0) process.log({ type: "shown", round, text: event.text });
  }
  const result = await run.result;
  const { error } = result;
  return error && MACHINERY_FAILURES.includes(error.code) ? { kind: "broke", ...error } : { kind: "run", result };
}

function brokenBy(error: unknown): Ending {
  if (error instanceof LegatoError) return { kind: "broke", code: error.code, message: error.message };
  return { kind: "broke", message: (error instanceof Error && error.stack) || String(error) };
}

function approver(process: SimulatedProcess, mayPark: boolean): Approver {
  return async ({ call }) => {
    await process.wait(process.world.latency("approvalMs"), "approval");
    if (mayPark && process.world.random.chance(process.world.scenario.parkRate)) return { decision: "park" };
    const allowed = !process.world.goesWrong(0.5);
    process.log({ type: "answer", call, allowed });
    return allowed;
  };
}
