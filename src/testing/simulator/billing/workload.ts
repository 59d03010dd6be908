import { LegatoError } from "../../../core/errors.ts";
import type { RollbackResult } from "../../../core/session/rollback.ts";
import type { SessionKey } from "../../../core/store.ts";
import type { Runtime } from "../../../runtime.ts";
import { boundToPreview, keptSecret, onlyKnownSuccess } from "../checkers/billing.ts";
import { ROOT } from "../memory-disk.ts";
import { runToEnd, startRuntime } from "../operation.ts";
import { SimulatedProcess } from "../process.ts";
import type { Workload } from "../workload.ts";
import type { World } from "../world.ts";
import { type Bank, bankTool, PAY } from "./bank.ts";
import { type BillingEvent, billingCoverage } from "./log.ts";
import { billingModel } from "./model.ts";

const OPERATIONS = 7;

/** A session that charges redacted cards, and is rolled back from previews. */
export const billing: Workload<"redaction" | "preview" | "undo", BillingEvent> = {
  name: "billing",
  play,
  check: ({ history }, log) => ({
    redaction: keptSecret(log, history),
    preview: boundToPreview(log),
    undo: onlyKnownSuccess(log),
  }),
  coverage: (_history, log) => billingCoverage(log),
};

async function play(world: World, { tenant, session }: SessionKey, log: BillingEvent[]): Promise<void> {
  const { random, history, disk } = world;
  const bank: Bank = {
    recovery: random.pick(["reconcile", "reconcile", "repeat", "never"]),
    finds: random.pick(["by-key", "by-card", "careless"]),
  };
  const faultRates = { crash: random.pick([0, 0.01, 0.02]) };
  const given = { principal: { tenant } };
  let [stopped, seen]: [boolean, RollbackResult | undefined] = [false, undefined];

  function start(id: number) {
    const process = new SimulatedProcess(world, id, faultRates);
    const options: Parameters<typeof startRuntime>[1] = {
      model: billingModel(process),
      flow: "classic",
      workspace: ROOT,
      tools: [bankTool(process, bank, log)],
      policy: { mode: "edit", rules: [{ id: "cards", tool: PAY, decision: "allow", redact: ["card"] }] },
      limits: { maxRounds: 4 },
    };
    const stopOn = async (tool: string) => (stopped && tool === PAY ? "It is stopped." : undefined);
    return { process, runtime: startRuntime(process, options, { oversight: { stopOn } }) };
  }

  async function rollBack(runtime: Runtime): Promise<void> {
    const path = seen?.files.find(({ action }) => action === "remove")?.path;
    if (path && disk.lstat(`${ROOT}/${path}`) && random.chance(0.3)) {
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
    if (current.process.state !== "alive" || random.chance(0.5)) current = start(id);
    const { process, runtime } = current;
    const weights = { run: 2, resume: 2, preview: seen ? 0 : 4, rollback: seen ? 6 : 1 };
    const operation = history.records("run.started").length > 0 ? random.weighted(weights) : "run";
    stopped = operation === "rollback" && random.chance(0.2);
    log.push({ type: "began", operation, stopped });

    const calls = history.calls.size;
    const ending = await runToEnd(process, perform(operation, runtime));
    if (ending.kind === "broke" || ending.kind === "hung") log.push({ type: "broke", ending });
    if (seen && history.calls.size > calls) log.push({ type: "outdated", by: "a call" });
  }
}
