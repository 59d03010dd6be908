import { messageOf } from "../../../core/errors.ts";
import type { Flow } from "../../../core/journal/conversation-records.ts";
import type { ApprovalDecision, Approver } from "../../../core/policy.ts";
import type { SessionKey, Store } from "../../../core/store.ts";
import { type Runtime, wireRuntime } from "../../../runtime.ts";
import type { Violation } from "../checkers/index.ts";
import { onlyWhatWasAllowed } from "../checkers/policy.ts";
import { checkReplay } from "../checkers/replay.ts";
import { faultyStore } from "../faulty-store.ts";
import { memoryStore } from "../memory-store.ts";
import { SimulatedProcess } from "../process.ts";
import { World } from "../world.ts";
import { clerk } from "./clerk.ts";
import type { ShopEvent } from "./log.ts";
import { customerText, SHOP_RULES, shopTools } from "./tools.ts";

const OPERATIONS = 4;

/** Every fourth seed also plays a session with no workspace, in which rules, approvers and grants decide what runs. */
export async function simulateShop(seed: number, key: SessionKey, replays: boolean) {
  if (seed % 4 !== 0) return { log: [], events: [], violations: [] };
  const world = new World(seed, memoryStore());
  const log = await playShop(world, key);
  const [cause] = onlyWhatWasAllowed(log);
  const violations: Violation[] = cause ? [{ checker: "policy", cause }] : [];
  if (replays) violations.push(...(await checkReplay(world.store, key)));
  return { log, events: world.history.events, violations };
}

async function playShop(world: World, key: SessionKey): Promise<ShopEvent[]> {
  const { dice } = world;
  const log: ShopEvent[] = [];
  const flow = dice.pick<Flow>(["inline", "inline", "native", "text"]);
  const parks = dice.chance(0.5);
  const hazards = { crash: dice.pick([0, 0.01]), freeze: 0, "journal-full": 0, "disk-full": 0 };
  const given = { principal: { tenant: key.tenant } };

  function answerTo({ args: shown }: Pick<Parameters<Approver>[0], "args">): ApprovalDecision {
    const answer = dice.weighted({ yes: 4, no: 1, session: 2, always: 1 });
    const edits = answer === "yes" && dice.chance(0.2) ? { amount: dice.pick([null, 150, 20_000]) } : undefined;
    log.push({ type: "answered", shown, answer, edits });
    if (answer === "no") return { decision: "deny" };
    return { decision: "allow", scope: answer === "yes" ? "once" : answer, args: edits };
  }

  async function answerAndResume(runtime: Runtime): Promise<void> {
    for (const question of await runtime.approvals.list(given)) {
      if (question.status !== "waiting") continue;
      const { decision, ...answer } = answerTo(question);
      await runtime.approvals[decision === "allow" ? "approve" : "deny"](key.session, question.call, {
        ...given,
        ...answer,
        question: question.id,
      });
    }
    await runtime.resume(key.session, given).result;
  }

  for (let id = 1; id <= OPERATIONS; id++) {
    const process = new SimulatedProcess(world, id, hazards);
    const resumes = world.history.records("run.started").length > 0 && dice.chance(0.65);
    log.push({ type: "began", operation: `${resumes ? "resume" : "run"} in ${flow}` });
    const runtime = wireRuntime(
      {
        model: clerk(process, flow, log),
        flow,
        tools: shopTools(process, log, resumes),
        policy: { rules: SHOP_RULES, approvals: parks ? "park" : "ask" },
        onApproval: (request) => process.wait(1, "approval").then(() => answerTo(request)),
        store: faultyStore(process, () => {}) as Store,
        limits: { maxRounds: 4 },
        env: { LEGATO_HOME: "/state" },
      },
      { clock: process.clock },
    );
    const work = resumes
      ? answerAndResume(runtime)
      : runtime.run(customerText(world, log), { ...given, session: key.session }).result;
    let hasEnded = false;
    void work.catch((error) => log.push({ type: "broke", cause: messageOf(error) })).then(() => (hasEnded = true));
    const isAtRest = await world.timeline.drain();
    if (!isAtRest || (!hasEnded && process.state === "alive")) log.push({ type: "broke", cause: "It never ends." });
    if (process.lease) await world.store.release(process.lease);
  }
  return log;
}
