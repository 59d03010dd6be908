import type { AnswerSchema } from "../core/conversation/answer.ts";
import type { HeldSession, ReplyContext, RunContext, ToolPrompt } from "../core/conversation/context.ts";
import type { Steering } from "../core/conversation/steering.ts";
import { LegatoError } from "../core/errors.ts";
import { type Model, providerToolName, type ReasoningEffort } from "../core/model.ts";
import type { Tool } from "../core/tool.ts";
import { smallWindowNotices } from "../providers/windows.ts";
import type { Toolset } from "../tools/registry.ts";
import { withHiddenCopies } from "../workspace/hidden-copies.ts";
import type { LoopSettings } from "./loop-settings.ts";
import type { Resources } from "./resources.ts";
import { matcherOf, type Scope } from "./run-scope.ts";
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
  scope?: Scope;
}

export function replyContextOf(
  wiring: Wiring,
  loop: LoopSettings,
  session: HeldSession,
  { resources, scope, ...choices }: RunChoices,
  guidance?: string,
): ReplyContext {
  return {
    ...session,
    ...choices,
    ...gateSettingsOf(wiring.options, resources),
    ...promptOf(wiring, loop, { resources, scope }, pinnedTools(wiring, loop, session, { resources, scope }), guidance),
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
  const { resources, scope } = choices;
  const { secrets } = resources;
  const isInScope = matcherOf(scope?.stored);
  const providerTools = resources.providerTools.filter((tool) => isInScope(providerToolName(tool)));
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
    waitsForJobs: internals.waitsForJobs,
    async refreshTools() {
      const problems = await tools.refresh(session.signal);
      const pinned = pinnedTools(wiring, loop, session, choices);
      for (const message of [...warnings, ...problems, ...tools.check(pinned)]) {
        if (!told.has(message)) warn(message);
        told.add(message);
      }
      return promptOf(wiring, loop, choices, pinned, instructions);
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
  { tools, internals, resources: usual }: Wiring,
  loop: LoopSettings,
  { calls, conversation, principal, forTools }: HeldSession,
  { resources, scope }: RunChoices,
) {
  const isInScope = matcherOf(scope?.stored);
  // A stricter mode for one run, as for a plan, changes no tools: that would cost the cache and what the model has read.
  const policies = [...new Set([usual.policy, resources.policy])];
  const isDenied = (tool: Tool) =>
    !internals.observes && policies.every((policy) => policy.alwaysDenies(tool, principal, forTools.context));
  return tools.select(resources, {
    pins: [...calls.tools.values()],
    allowanceTokens: loop.toolTokens(),
    hasPending: conversation.pending.size > 0,
    own: scope?.own,
    reasonToLeaveOut: (tool) => (!isInScope(tool.name) ? "by-run" : isDenied(tool) ? "by-policy" : undefined),
  });
}

function promptOf(
  { options }: Wiring,
  loop: LoopSettings,
  { resources, scope }: RunChoices,
  toolset: Toolset,
  guidance?: string,
): ToolPrompt {
  // The run's own come last, so that runs share the cached start of the prompt.
  const closing = [guidance, scope?.stored.instructions].filter(Boolean).join("\n\n");
  return toolPromptOf(toolset, { ...options, ...loop.flowChoice }, loop.limits, resources.policy, closing);
}
