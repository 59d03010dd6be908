import type { RunContext } from "../core/conversation/context.ts";
import type { RunSetup, ToolTraits } from "../core/journal/conversation-records.ts";
import type { Journal } from "../core/journal/journal.ts";
import type { JournalRecord, RecordData } from "../core/journal/records.ts";
import type { SessionState } from "../core/journal/state.ts";
import { Redactor } from "../core/redaction.ts";
import { REVISION } from "../core/revision.ts";
import { Secrets } from "../core/secrets.ts";
import { viewsOf } from "../core/session/hold.ts";
import type { Tool } from "../core/tool.ts";
import { scannersFor } from "../inline/scanner.ts";

type Epoch = RecordData<"epoch.started">;

/** A run's context, rebuilt from the journal. What the core records in it is collected in `made`, and never stored. */
export type ReplayContext = RunContext & { setup: RunSetup; made: JournalRecord[] };

/** The journal holds what the core reads of each tool, but none of the tool's code. */
export function toolsOf(epoch: Epoch | undefined): Map<string, Tool> {
  const toolOf = (traits: ToolTraits) => ({
    ...traits,
    ...(traits.has.includes("predicts") && { predicts: () => true }),
  });
  return new Map(epoch?.traits.map((traits) => [traits.name, toolOf(traits) as unknown as Tool]));
}

/** It has no store, workspace or provider, so it serves only those functions of the core that do no I/O. */
export function contextOf(state: SessionState, setup: RunSetup, epoch = state.conversation.epoch): ReplayContext {
  const made: JournalRecord[] = [];
  const journal = { state, record: (record: JournalRecord) => made.push(record) } as unknown as Journal;
  const { system = "", tools: toolSpecs = [], tags = "none", flow = "inline", taught } = epoch ?? {};
  const tools = toolsOf(epoch);
  const createScanner = scannersFor(tags, tools, setup.limits);
  const schema = state.conversation.run?.answerSchema;
  const context: Partial<Record<keyof ReplayContext, unknown>> = {
    ...viewsOf(journal),
    setup,
    made,
    limits: setup.limits,
    model: setup.singleRound ? undefined : (setup.models.find(({ id }) => id === epoch?.model) ?? setup.models[0]),
    answerSchema: setup.checksAnswer && schema && { schema },
    ...{ system, toolSpecs, tags, flow, tools },
    // The first release stored no list of taught tags, and ran every tag.
    taught: taught ?? [...tools.keys()],
    createScanner: taught ? createScanner : (channel: Parameters<typeof createScanner>[0]) => createScanner(channel),
    // Stored text is masked and redacted already.
    secrets: new Secrets({}),
    redactor: new Redactor(),
    policy: { redactions: () => [] },
    principal: {},
    lease: {},
    clock: { now: () => 0 },
    signal: new AbortController().signal,
    emit() {},
  };
  return context as ReplayContext;
}

/** An earlier release worded things differently, so its words, and the sizes and hashes of them, are not compared. */
export function isReworded({ conversation }: RunContext): boolean {
  return conversation.run?.revision !== REVISION;
}
