import { existsSync } from "node:fs";
import { join } from "node:path";
import { LegatoError, messageOf } from "../../core/errors.ts";
import type { Field } from "../../core/field.ts";
import type { Flow } from "../../core/journal/conversation-records.ts";
import type { Model } from "../../core/model.ts";
import { suggestion } from "../../core/suggestion.ts";
import { plural } from "../../core/text.ts";
import { PLAYBACK_MODEL } from "../../eval/playback.ts";
import { type Script, scriptOf } from "../../eval/responses.ts";
import type { Combination } from "../../eval/results.ts";
import type { Case, Located, Suite } from "../../eval/suite.ts";
import { readRecording } from "../../replay/recording.ts";
import { priceList } from "../../runtime/budget.ts";
import { chooseFlow } from "../../runtime/flow.ts";
import { providerOf } from "../../settings/defaults.ts";
import { checkCaps, policyLayers } from "../../settings/index.ts";
import type { Host } from "../host.ts";
import { modelOf, type Settings, settingsOf } from "../settings.ts";
import { type Agents, hasWorkspace, layersFor, type Subject } from "./agent.ts";
import { listFolder } from "./folder.ts";
import { checkTools } from "./tools.ts";

const MOST_TRIALS = 10_000;
export const DEFAULT_MAX_ROUNDS = 30;

export interface Choices {
  model?: string[];
  baseUrl?: string;
  flow?: Flow[];
  case?: string[];
  repeats?: number;
  /** Gives the prompts of recorded cases to a model instead. */
  live?: boolean;
  maxCost?: number;
}

export interface PlannedTrial {
  combination: Combination;
  repeat: number;
  source: Case;
  settings: Settings;
  /** A live model, or a recording's responses to play back. */
  speaker: Model | Script;
}

type Variant = Omit<PlannedTrial, "repeat">;

/** Every trial, a whole repeat at a time, so that an early stop leaves a fair sample. Whatever is wrong is said now. */
export async function planOf(host: Host, suite: Suite, choices: Choices, agents: Agents): Promise<PlannedTrial[]> {
  const names = suite.cases.map(({ name }) => name);
  const unknown = choices.case?.find((name) => !names.includes(name));
  if (unknown !== undefined)
    throw new LegatoError("usage", `The suite has no case ${unknown}. ${suggestion(unknown, names)}`);

  const variants: Variant[] = [];
  for (const source of suite.cases.filter(({ name }) => choices.case?.includes(name) ?? true)) {
    const agent = await agents.open(source);
    try {
      const subject = { source, agent };
      await checkFolder(subject);
      await checkTools(host, suite, subject);
      const recording = choices.live ? undefined : source.recording;
      variants.push(...(recording ? [await recorded(host, subject, recording)] : live(host, suite, subject, choices)));
    } finally {
      await agent?.close();
    }
  }

  const repeats = choices.repeats ?? suite.repeats;
  // A recording says the same each time.
  const repeated = variants.filter(({ speaker }) => "stream" in speaker);
  const count = variants.length + (repeats - 1) * repeated.length;
  if (count > MOST_TRIALS) {
    const problem = `That makes ${plural(count, "trial")}, and the limit is ${plural(MOST_TRIALS, "trial")}.`;
    throw new LegatoError("usage", `${problem} Use fewer repeats, models or flows.`);
  }
  const passes = [variants, ...Array.from({ length: repeated.length > 0 ? repeats - 1 : 0 }, () => repeated)];
  return passes.flatMap((pass, index) => pass.map((variant) => ({ ...variant, repeat: index + 1 })));
}

async function checkFolder(subject: Subject): Promise<void> {
  const { folder, files, prompts, expect, field } = subject.source;
  const usesFiles = folder || files.size > 0 || expect.files.size > 0 || expect.changesOnly || expect.check;
  // An MCP server starts in the trial's folder, and may work on its files.
  if (usesFiles && !hasWorkspace(subject) && !(subject.source.setup.mcpConfig ?? subject.source.setup.lock))
    field.fail(
      "this agent has no workspace, so it can neither read nor change files. Remove them, or set workspace: true.",
    );
  if (folder) await blaming(folder.field, () => listFolder(folder.value));
  // A later prompt may attach what an earlier one had written.
  for (const { value, field } of prompts[0]?.attach ?? []) {
    if (!files.has(value) && !(folder && existsSync(join(folder.value, value))))
      field.fail(`${value} is not in the starting folder. Add it there.`);
  }
}

async function recorded(host: Host, subject: Subject, { value, field }: Located): Promise<Variant> {
  const { source } = subject;
  const script = await blaming(field, async () => scriptOf(await readRecording(value)));
  const [runs, prompts] = [script.runs.length, source.prompts.length];
  if (runs < prompts)
    field.fail(`the recording answers ${plural(runs, "prompt")}, and the case has ${prompts}. Remove the rest.`);
  source.expect.maxCost?.field.fail(
    "a recording costs nothing, so maxCost cannot be judged. Remove it, or use --live.",
  );
  const { settings } = settingsFor(host, subject, {});
  const combination = { case: source.name, model: PLAYBACK_MODEL, flow: script.flow };
  // A recording cannot answer a request for a summary.
  return { combination, source, settings: { ...settings, contextWindow: undefined }, speaker: script };
}

function live(host: Host, suite: Suite, subject: Subject, choices: Choices): Variant[] {
  const { source, agent } = subject;
  const { models, flows } = source.setup;
  const ids = choices.model ?? models?.map(({ value }) => value) ?? [undefined];
  const first = choices.model?.[0] ?? suite.cases.find(({ setup }) => setup.models)?.setup.models?.[0]?.value;
  return [...new Set(ids)].flatMap((id) => {
    // An endpoint belongs to one provider: another's key must not be sent there.
    const sharesEndpoint = id === undefined || providerOf(id) === providerOf(first);
    const { settings, loaded } = settingsFor(host, subject, { model: id, baseUrl: choices.baseUrl });
    const field = choices.model ? undefined : models?.find(({ value }) => value === id)?.field;
    const { model: own, env, prices, policy = {} } = agent?.options ?? {};
    const keys = { ...host, env: { ...host.env, ...env } };
    const speaker =
      id === undefined && typeof own === "object"
        ? own
        : modelBlaming(field, keys, sharesEndpoint ? settings : { model: id });

    if (!priceList([...layersFor(agent, loaded.layers), ...policyLayers(policy, keys)], prices)(speaker.id)) {
      const problem = `${speaker.id} has no price. Add one under prices in legato.yaml or a policy file`;
      source.expect.maxCost?.field.fail(`maxCost cannot be judged: ${problem}.`);
      if (choices.maxCost !== undefined) throw new LegatoError("usage", `--max-cost cannot be kept: ${problem}.`);
    }
    const asked = choices.flow ?? flows ?? [settings.flow];
    return [...new Set(asked.map((flow) => chooseFlow(flow, [speaker], []).flow))].map((flow) => ({
      combination: { case: source.name, model: speaker.id, flow },
      source,
      settings,
      speaker,
    }));
  });
}

function settingsFor(host: Host, { source: { setup, prompts }, agent }: Subject, chosen: Settings) {
  const { model: _model, baseUrl: _baseUrl, ...ofTheAgent } = agent?.defaults ?? {};
  const { mode = "edit", maxRounds = DEFAULT_MAX_ROUNDS, tools: _packs, ...rest } = { ...ofTheAgent, ...setup };
  const given = { ...rest, mode, maxRounds };
  const found = settingsOf(host, { ...given, ...chosen }, { earlier: agent?.defaults });
  // Of the user's own settings, an application's agent takes only a model, if it names none.
  if (agent) {
    const taken = ["model", "baseUrl"];
    const entries = Object.entries(found.settings).filter(
      ([key]) => taken.includes(key) || Reflect.get(given, key) !== undefined,
    );
    found.settings = Object.fromEntries(entries);
  }
  for (const prompt of prompts)
    checkCaps(found.loaded.layers, { mode: prompt.mode ?? mode, sandbox: found.settings.sandbox ?? "auto" });
  return found;
}

function modelBlaming(field: Field | undefined, host: Host, settings: Settings): Model {
  try {
    return modelOf(host, settings);
  } catch (error) {
    if (field && error instanceof LegatoError) field.fail(error.message);
    throw error;
  }
}

async function blaming<Value>(field: Field, work: () => Value | Promise<Value>): Promise<Value> {
  try {
    return await work();
  } catch (error) {
    return field.fail(messageOf(error));
  }
}
