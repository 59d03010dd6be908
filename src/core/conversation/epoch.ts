import type { RunSetup, ToolTraits } from "../journal/conversation-records.ts";
import { providerToolName } from "../model.ts";
import type { Tool } from "../tool.ts";
import type { ReplyContext, RunContext } from "./context.ts";

/** Stands in the journal where a model's id would. */
const PASTED = "pasted/reply";

type EpochContext = ReplyContext & Partial<Pick<RunContext, "fallbacks" | "reasoningEffort" | "providerTools">>;

export function setupOf(run: EpochContext): RunSetup {
  const { limits, reasoningEffort, mode } = run;
  return {
    models: (run.model ? [run.model, ...(run.fallbacks ?? [])] : []).map(
      ({ id, contextWindow, defaultOutputTokens, startsInReasoning }) => ({
        id,
        contextWindow,
        defaultOutputTokens,
        startsInReasoning,
      }),
    ),
    limits,
    reasoningEffort,
    mode,
    plans: run.plans || undefined,
    asks: run.approver ? "approver" : run.parks ? "later" : "nobody",
    singleRound: !run.model || undefined,
    secrets: run.runSecrets.length > 0 ? run.runSecrets : undefined,
    checksAnswer: run.answerSchema && true,
    answerForm: run.answerSchema?.form,
    hasContext: run.forTools.context !== undefined || undefined,
  };
}

function traitsOf(tool: Tool): ToolTraits {
  const { name, schema, body, risk, feedback, parallelSafe, outputPolicy, recovery, instructs, leftOut } = tool;
  const has = (["plan", "reconcile", "undo", "predicts"] as const).filter((ability) => Reflect.get(tool, ability));
  return { name, schema, body, risk, feedback, parallelSafe, outputPolicy, recovery, instructs, leftOut, has };
}

function settingOf({ model, flow, system, toolSpecs, tools, tags, taught, providerTools = [] }: EpochContext) {
  const versions = [...tools.values()].map(({ name, version }) => ({ name, version }));
  return {
    facts: { model: model?.id ?? PASTED, flow, versions, providerTools: providerTools.map(providerToolName) },
    content: { system, tools: toolSpecs, traits: [...tools.values()].map(traitsOf), tags, taught },
  };
}

export function startEpoch(run: EpochContext): void {
  const { facts, content } = settingOf(run);
  const epoch = (run.conversation.epoch?.epoch ?? 0) + 1;
  run.journal.record({ type: "epoch.started", facts: { epoch, ...facts }, content });
}

export function startEpochIfChanged(run: EpochContext): void {
  const { facts, content } = settingOf(run);
  const { epoch: _number, ...current } = run.conversation.epoch ?? {};
  // Order counts too, since it changes the request.
  const hasChanged = JSON.stringify({ ...facts, ...content }) !== JSON.stringify(current);
  if (hasChanged || run.conversation.refusals.needsEpoch) startEpoch(run);
}

/** The tools that the session has been using and that are no longer there in that version, as `name@version`. */
export function pinsGone({ conversation, tools }: ReplyContext): string[] {
  const pins = conversation.epoch?.versions ?? [];
  return pins
    .filter(({ name, version }) => tools.get(name)?.version !== version)
    .map(({ name, version }) => `${name}@${version}`);
}
