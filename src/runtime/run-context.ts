import type { AnswerSchema } from "../core/conversation/answer.ts";
import type { HeldSession, ReplyContext, RunContext, ToolPrompt } from "../core/conversation/context.ts";
import type { Steering } from "../core/conversation/steering.ts";
import { LegatoError } from "../core/errors.ts";
import type { Model, ReasoningEffort } from "../core/model.ts";
import { smallWindowNotices } from "../providers/windows.ts";
import type { Toolset } from "../tools/registry.ts";
import { withHiddenCopies } from "../workspace/hidden-copies.ts";
import type { LoopSettings } from "./loop-settings.ts";
import type { Resources } from "./resources.ts";
import { toolPromptOf } from "./tool-prompt.ts";
import type { Wiring } from "./wiring.ts";
import { gateSettingsOf } from "./wiring.ts";

/** How one run differs from the runtime's others. A dry run has `resources` of its own. */
export interface RunChoices {
  resources: Resources;
  answerSchema?: AnswerSchema;
  steering?: Steering;
  reasoningEffort?: ReasoningEffort;
  plans?: boolean;
}

export function replyContextOf(
  wiring: Wiring,
  loop: LoopSettings,
  session: HeldSession,
  { resources, ...choices }: RunChoices,
  guidance?: string,
): ReplyContext {
  return {
    ...session,
    ...choices,
    ...gateSettingsOf(wiring.options, resources),
    ...promptOf(wiring, loop, resources, pinnedTools(wiring, loop, session, resources), guidance),
    flow: loop.flowChoice.flow,
    limits: loop.limits,
    workspace: resources.workspace,
    dryRun: resources.isLayer,
  };
}

export function runContextOf(
  wiring: Wiring,
  loop: LoopSettings,
  session: HeldSession,
  choices: RunChoices,
): RunContext {
  const { tools, options, internals } = wiring;
  const { resources } = choices;
  const { providerTools, secrets } = resources;
  const model = requireModel(loop);
  const absent = providerTools.filter(({ kind }) => !model.providerTools?.includes(kind));
  const hides = withHiddenCopies(wiring.resources.workspace, (path) =>
    resources.policy.hides(path, session.principal, session.forTools.context),
  );
  const { instructions, withheld = [] } = tools.guidance?.forPrompt(hides) ?? {};
  const warnings = [
    ...(tools.guidance?.warnings ?? []),
    ...withheld,
    ...loop.flowChoice.notices,
    ...smallWindowNotices(model),
    ...absent.map(({ kind }) => `The provider of ${model.id} has no ${kind} tool.`),
  ];
  const warn = (message: string) => session.emit({ type: "notice", kind: "tools", message: secrets.mask(message) });
  const told = new Set<string>();
  return {
    ...replyContextOf(wiring, loop, session, choices, instructions),
    model,
    fallbacks: loop.fallbacks,
    reasoningEffort: choices.reasoningEffort ?? options.reasoningEffort,
    providerTools,
    budget: loop.budget,
    checks: resources.checks,
    suspend: internals.suspend,
    async refreshTools() {
      const problems = await tools.refresh(session.signal);
      const pinned = pinnedTools(wiring, loop, session, resources);
      for (const message of [...warnings, ...problems, ...tools.check(pinned)]) {
        if (!told.has(message)) warn(message);
        told.add(message);
      }
      return promptOf(wiring, loop, resources, pinned, instructions);
    },
    folderInstructions: tools.guidance?.inFolders({ hides, warn }),
  };
}

export function requireModel({ model }: LoopSettings): Model {
  if (model) return model;
  throw new LegatoError(
    "usage",
    'This runtime has no model. Give createRuntime one, such as "anthropic/claude-sonnet-4-6".',
  );
}

function pinnedTools(
  { tools }: Wiring,
  loop: LoopSettings,
  { calls, conversation }: HeldSession,
  resources: Resources,
) {
  return tools.select(resources, [...calls.tools.values()], loop.toolTokens(), conversation.pending.size > 0);
}

function promptOf(
  { options }: Wiring,
  loop: LoopSettings,
  { policy }: Resources,
  toolset: Toolset,
  guidance?: string,
): ToolPrompt {
  return toolPromptOf(toolset, { ...options, ...loop.flowChoice }, loop.limits, policy, guidance);
}
