import { LegatoError, messageOf } from "../../../core/errors.ts";
import type { RollbackResult } from "../../../core/session/rollback.ts";
import type { SessionKey, Store } from "../../../core/store.ts";
import { type Runtime, wireRuntime } from "../../../runtime.ts";
import { boundToPreview, keptSecret, onlyKnownSuccess } from "../checkers/billing.ts";
import type { Violation } from "../checkers/index.ts";
import { checkReplay } from "../checkers/replay.ts";
import { faultyDisk } from "../faulty-disk.ts";
import { faultyStore } from "../faulty-store.ts";
import { ROOT } from "../memory-disk.ts";
import { memoryStore } from "../memory-store.ts";
import { SimulatedProcess } from "../process.ts";
import { World } from "../world.ts";
import { type Bank, bankTool, PAY } from "./bank.ts";
import { cashier } from "./cashier.ts";
import type { BillingEvent } from "./log.ts";

const OPERATIONS = 7;

/** Every fourth seed also plays a session that charges redacted cards, and is rolled back from previews. */
export async function simulateBilling(seed: number, key: SessionKey, replays: boolean) {
  if (seed % 4 !== 2) return { log: [], events: [], violations: [] };
  const world = new World(seed, memoryStore());
  const log = await play(world, key);
  const causes = {
    redaction: keptSecret(log, world.history),
    preview: boundToPreview(log),
    undo: onlyKnownSuccess(log),
  };
  const violations = (["redaction", "preview", "undo"] as const).flatMap((checker): Violation[] => {
    const [cause] = causes[checker];
    return cause ? [{ checker, cause }] : [];
  });
  if (replays) violations.push(...(await checkReplay(world.store, key)));
  return { log, events: world.history.events, violations };
}

async function play(world: World, { tenant, session }: SessionKey): Promise<BillingEvent[]> {
  const { dice, history, disk } = world;
  const log: BillingEvent[] = [];
  const bank: Bank = {
    recovery: dice.pick(["reconcile", "reconcile", "repeat", "never"]),
    finds: dice.pick(["by-key", "by-card", "careless"]),
  };
  const hazards = { crash: dice.pick([0, 0.01, 0.02]), freeze: 0, "journal-full": 0, "disk-full": 0 };
  const given = { principal: { tenant } };
  let [stopped, seen]: [boolean, RollbackResult | undefined] = [false, undefined];

  function start(id: number) {
    const process = new SimulatedProcess(world, id, hazards);
    const options: Parameters<typeof wireRuntime>[0] = {
      model: cashier(process),
      flow: "classic",
      workspace: ROOT,
      tools: [bankTool(process, bank, log)],
      policy: { mode: "edit", rules: [{ id: "cards", tool: PAY, decision: "allow", redact: ["card"] }] },
      store: faultyStore(process, () => {}) as Store,
      limits: { maxRounds: 4 },
      env: { LEGATO_HOME: "/state" },
    };
    const stopOn = async (tool: string) => (stopped && tool === PAY ? "It is stopped." : undefined);
    const internals = { clock: process.clock, disk: faultyDisk(process), oversight: { stopOn } };
    return { process, runtime: wireRuntime(options, internals) };
  }

  async function rollBack(runtime: Runtime): Promise<void> {
    const path = seen?.files.find(({ action }) => action === "remove")?.path;
    if (path && disk.lstat(`${ROOT}/${path}`) && dice.chance(0.3)) {
      disk.unlink(`${ROOT}/${path}`);
      disk.create(`${ROOT}/${path}`, Buffer.from(world.freshName("edit-")), 0o644);
      log.push({ type: "outdated", by: "an edit" });
    }
    const [previewId, since] = [seen?.previewId, history.events.length];
    seen = undefined;
    const status = await runtime.rollback(session, { ...given, force: true, previewId }).then(
      (result) => result.status,
      (error) => (error instanceof LegatoError ? error.code : Promise.reject(error)),
    );
    const acted = history.events.slice(since).some(({ type }) => type === "stored" || type === "disk");
    log.push({ type: "rollback", isBound: previewId !== undefined, status, acted });
  }

  async function perform(operation: "run" | "resume" | "preview" | "rollback", runtime: Runtime): Promise<void> {
    if (operation === "rollback") return rollBack(runtime);
    if (operation === "run") await runtime.run("Bill them.", { ...given, session }).result;
    else if (operation === "resume") await runtime.resume(session, given).result;
    else {
      seen = await runtime.rollback(session, { ...given, dryRun: true });
      log.push({ type: "previewed" });
    }
  }

  let current = start(0);
  for (let id = 1; id <= OPERATIONS; id++) {
    // A process that lives on still holds the cards.
    if (current.process.state !== "alive" || dice.chance(0.5)) current = start(id);
    const { process, runtime } = current;
    const weights = { run: 2, resume: 2, preview: seen ? 0 : 4, rollback: seen ? 6 : 1 };
    const operation = history.records("run.started").length > 0 ? dice.weighted(weights) : "run";
    stopped = operation === "rollback" && dice.chance(0.2);
    log.push({ type: "began", operation, stopped });

    const calls = history.calls.size;
    let hasEnded = false;
    void perform(operation, runtime)
      .catch((error) => process.state === "alive" && log.push({ type: "broke", cause: messageOf(error) }))
      .then(() => (hasEnded = true));
    const isAtRest = await world.timeline.drain();
    if (!isAtRest || (!hasEnded && process.state === "alive")) log.push({ type: "broke", cause: "It never ends." });
    if (seen && history.calls.size > calls) log.push({ type: "outdated", by: "a call" });
    if (process.lease) await world.store.release(process.lease);
  }
  return log;
}
