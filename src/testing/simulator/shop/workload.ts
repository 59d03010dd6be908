import type { Flow } from "../../../core/journal/conversation-records.ts";
import type { ApprovalDecision, Approver } from "../../../core/policy.ts";
import type { SessionKey } from "../../../core/store.ts";
import type { Runtime } from "../../../runtime.ts";
import { onlyWhatWasAllowed } from "../checkers/policy.ts";
import { runToEnd, startRuntime } from "../operation.ts";
import { SimulatedProcess } from "../process.ts";
import type { Workload } from "../workload.ts";
import type { World } from "../world.ts";
import { type ShopEvent, shopCoverage } from "./log.ts";
import { shopModel } from "./model.ts";
import { customerText, SHOP_RULES, shopTools } from "./tools.ts";

const OPERATIONS = 4;

/** A session with no workspace, in which rules, approvers and grants decide what runs. */
export const shop: Workload<"policy", ShopEvent> = {
  name: "shop",
  play,
  check: (_world, log) => ({ policy: onlyWhatWasAllowed(log) }),
  coverage: (_history, log) => shopCoverage(log),
};

async function play(world: World, key: SessionKey, log: ShopEvent[]): Promise<void> {
  const { random } = world;
  const flow = random.pick<Flow>(["inline", "inline", "native", "text"]);
  const parks = random.chance(0.5);
  const faultRates = { crash: random.pick([0, 0.01]) };
  const given = { principal: { tenant: key.tenant } };

  function answerTo({ args: shown }: Pick<Parameters<Approver>[0], "args">): ApprovalDecision {
    const answer = random.weighted({ yes: 4, no: 1, session: 2, always: 1 });
    const edits = answer === "yes" && random.chance(0.2) ? { amount: random.pick([null, 150, 20_000]) } : undefined;
    log.push({ type: "answered", shown, answer, edits });
    if (answer === "no") return { decision: "deny" };
    return { decision: "allow", scope: answer === "yes" ? "once" : answer, args: edits };
  }

  async function run(runtime: Runtime): Promise<void> {
    await runtime.run(customerText(world, log), { ...given, session: key.session }).result;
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
    const process = new SimulatedProcess(world, id, faultRates);
    const resumes = world.history.records("run.started").length > 0 && random.chance(0.65);
    log.push({ type: "began", operation: `${resumes ? "resume" : "run"} in ${flow}` });
    const runtime = startRuntime(process, {
      model: shopModel(process, flow, log),
      flow,
      tools: shopTools(process, log, resumes),
      policy: { rules: SHOP_RULES, approvals: parks ? "park" : "ask" },
      onApproval: (request) => process.wait(1, "approval").then(() => answerTo(request)),
      limits: { maxRounds: 4 },
    });
    const ending = await runToEnd(process, resumes ? answerAndResume(runtime) : run(runtime));
    // A no that a crash kept from being stored was never acknowledged, so the question stands.
    const denials = world.history.records("approval.answered").filter(({ facts }) => facts.decision === "deny");
    const lost = log.filter((event) => event.type === "answered" && event.answer === "no")[denials.length];
    if (lost && ending.kind === "lost") log.splice(log.indexOf(lost), 1);
    if (ending.kind === "broke" || ending.kind === "hung") log.push({ type: "broke", ending });
  }
}
