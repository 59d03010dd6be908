import type { RunContext } from "../context.ts";

function settingOf({ model, flow, system, toolSpecs, tools, providerTools }: RunContext) {
  const versions = [...tools.values()].map(({ name, version }) => ({ name, version }));
  const enabled = providerTools.map((tool) => (tool.kind === "mcp" ? `mcp:${tool.name}` : tool.kind));
  return { facts: { model: model.id, flow, versions, providerTools: enabled }, content: { system, tools: toolSpecs } };
}

export function startEpoch(run: RunContext): void {
  const { facts, content } = settingOf(run);
  const epoch = (run.journal.state.epoch?.epoch ?? 0) + 1;
  run.journal.record({ type: "epoch.started", facts: { epoch, ...facts }, content });
}

export function startEpochIfChanged(run: RunContext): void {
  const { facts, content } = settingOf(run);
  const { epoch: _number, ...current } = run.journal.state.epoch ?? {};
  // Order counts too, since it changes the request.
  if (JSON.stringify({ ...facts, ...content }) !== JSON.stringify(current)) startEpoch(run);
}

/** The tools that the session has been using and that are no longer there in that version, as `name@version`. */
export function pinsGone({ journal, tools }: RunContext): string[] {
  const pins = journal.state.epoch?.versions ?? [];
  return pins
    .filter(({ name, version }) => tools.get(name)?.version !== version)
    .map(({ name, version }) => `${name}@${version}`);
}
