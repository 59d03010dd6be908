import { nestsTooDeep } from "../../core/arguments.ts";
import { LegatoError, messageOf, ToolError } from "../../core/errors.ts";
import { resolveEffects } from "../../core/executor/effects.ts";
import { isObject, type JsonObject } from "../../core/json.ts";
import type { Confinement } from "../../core/policy.ts";
import { holdersOf } from "../../core/roles.ts";
import { suggestion } from "../../core/suggestion.ts";
import { ORIGINS, originsOf, type TargetOrigin } from "../../core/targets.ts";
import { plural } from "../../core/text.ts";
import type { Effect, Risk } from "../../core/tool.ts";
import { syntaxProblems } from "../../core/wording/syntax.ts";
import { createEngine } from "../../policy/engine.ts";
import { type Explanation, explain } from "../../policy/explain.ts";
import type { Mode } from "../../policy/modes.ts";
import { BUILT_IN, sampleCall, sampleTargets } from "../../policy/sample.ts";
import type { Call } from "../../policy/subjects.ts";
import { targetsByRule } from "../../policy/targets.ts";
import { checkCaps, type LoadedSettings, loadSettings } from "../../settings/index.ts";
import { policyViewOf } from "../../settings/workspace-view.ts";
import { stateFolder } from "../../system/state-folder.ts";
import { type FileWorkspace, openWorkspace } from "../../workspace/index.ts";
import { createSandbox } from "../../workspace/sandbox/index.ts";
import { type Host, type Screen, screensOf } from "../host.ts";
import { localUser } from "../place.ts";
import { parsedCall, type ToolFlags, toolsOfARun } from "./policy-tools.ts";

interface CheckFlags extends ToolFlags {
  command?: string;
  policy?: string[];
  dir?: string;
  mode?: Mode;
  sandbox?: "auto" | "none";
  user?: string;
  role?: string[];
  tenant?: string;
  risk?: Risk;
  context?: string;
  origin?: string[];
  json?: boolean;
}

/** Exits 0 whatever the verdict: only wrong settings or a wrong call are failures. */
export async function check(
  host: Host,
  tool: string | undefined,
  args: string | undefined,
  flags: CheckFlags,
): Promise<number> {
  const { env } = host;
  const { out, err } = screensOf(host);
  const workspace = openWorkspace(flags.dir ?? host.cwd(), {
    env,
    protectedFolders: [stateFolder(env)],
    readsOutside: true,
  });
  const settings = loadSettings({ env, workspace: workspace.root, policyFiles: flags.policy });
  const { layers, defaults, warnings } = settings;
  const [mode, sandbox] = [flags.mode ?? defaults.mode ?? "ask", flags.sandbox ?? defaults.sandbox ?? "auto"];
  checkCaps(layers, { mode, sandbox });
  for (const warning of warnings) err.line(`legato: ${warning}`);
  // Only the verdict on a built-in tool needs no pack to be loaded and no server to be started.
  const isBuiltIn = flags.command !== undefined || Object.hasOwn(BUILT_IN, tool ?? "");
  const tools = isBuiltIn ? undefined : await toolsOfARun(host, workspace.root, settings, flags);
  if (tool === undefined && flags.command === undefined) return listLayers(out, settings, { mode, sandbox }, flags);

  const given = callOf(tool ?? "run_command", args, flags);
  const definition = tools?.get(given.tool);
  const written = definition ? await parsedCall(definition, given) : given;
  let call: Call;
  try {
    call = resolved(written, workspace, isBuiltIn);
  } catch (error) {
    if (!(error instanceof ToolError)) throw error;
    const verdict = { decision: "deny", rule: "workspace", reason: error.message };
    if (flags.json) out.json({ verdict, matched: [], near: [], redacts: [] });
    else out.line(`deny, before any rule is read: ${error.message}`);
    return 0;
  }

  let confinement: Confinement | undefined;
  if (call.effects.some(({ kind }) => kind === "command")) {
    const box = createSandbox({ workspace, env, kind: sandbox, stateFolder: stateFolder(env) });
    confinement = await box.confinement().finally(() => box.close());
  }
  const engine = createEngine({ layers, ...policyViewOf(workspace, env) });
  const isLoaded = isBuiltIn || definition !== undefined;
  const declared = [...(definition?.targets ?? []), ...targetsByRule(engine.rules, call.tool)];
  call.targets = sampleTargets(call.args, declared, originsIn(flags, call.tool, isLoaded ? declared : undefined));
  const origins = call.targets.length > 0 ? originsOf(call.targets) : undefined;
  const explanation = explain(engine, call, mode, confinement);
  if (flags.json) out.json({ risk: call.risk, args: call.args, effects: call.effects, origins, ...explanation });
  else showExplanation(out, call, explanation, isLoaded);
  return 0;
}

function listLayers(
  out: Screen,
  settings: LoadedSettings,
  chosen: { mode: Mode; sandbox: string },
  flags: CheckFlags,
): number {
  const layers = settings.layers.map(({ origin, source, rules, totals, hosts, hide, show, caps, examples }) => ({
    origin,
    source,
    trusted: origin !== "project" || settings.project?.trust === "trusted",
    rules: rules.map(({ id, decision, place }) => ({ id, decision, place })),
    totals: totals.map(({ name }) => name),
    ...{ hosts, hide, show, caps, examples },
  }));
  if (flags.json) {
    out.json({ ...chosen, layers, warnings: settings.warnings });
    return 0;
  }
  for (const { origin, source, trusted, rules, totals, hosts = [], hide, show, caps, examples } of layers) {
    const counts = [plural(rules.length, "rule"), ...(examples > 0 ? [`${plural(examples, "example")} passed`] : [])];
    out.line(`${origin}${trusted ? "" : " (not trusted)"}: ${source}, ${counts.join(", ")}`, "bold");
    for (const { id, decision = "-", place } of rules) out.line(`  ${decision.padEnd(5)}  ${id}  ${place}`);
    const limits = Object.entries(caps ?? {}).flatMap(([name, value]) => (value ? `${name} ${value}` : []));
    for (const [name, values] of Object.entries({ totals, hosts, hide, show, limits })) {
      if (values.length > 0) out.line(`  ${name}: ${values.join(", ")}`);
    }
  }
  const state = layers.length > 0 ? "The policy is valid" : "There are no settings files";
  out.line(`${state}. Mode: ${chosen.mode}. Sandbox: ${chosen.sandbox}.`);
  return 0;
}

function callOf(tool: string, json: string | undefined, flags: CheckFlags): Call {
  const given = json === undefined ? {} : parseJson(json, "The arguments are");
  if (!isObject(given))
    throw new LegatoError("usage", `The arguments must be a JSON object, such as '{"path":"a.txt"}'.`);
  if (nestsTooDeep(given as JsonObject)) throw new LegatoError("usage", syntaxProblems.tooDeep);
  if (flags.command !== undefined && tool !== "run_command") {
    throw new LegatoError("usage", "Give either a tool or --command. Put the whole command in quotes.");
  }
  const args = { ...given, ...(flags.command !== undefined && { command: flags.command }) } as JsonObject;
  const principal = { user: flags.user ?? localUser().user, roles: flags.role, tenant: flags.tenant };
  const context = flags.context === undefined ? undefined : parseJson(flags.context, "--context is");
  try {
    return sampleCall({ tool, args, risk: flags.risk, principal, context });
  } catch (error) {
    throw new LegatoError("usage", `${messageOf(error)} Give the arguments as JSON after the tool's name.`);
  }
}

/** `declared` is absent if the tool is not loaded, so that its targets are not known. */
function originsIn(
  { origin: given = [] }: CheckFlags,
  tool: string,
  declared?: string[],
): Record<string, TargetOrigin> {
  const entries = given.map((text) => {
    const [, name = "", word] = /^(.+)=(\w+)$/.exec(text) ?? [];
    const origin = ORIGINS.find((one) => one === word);
    if (!origin) throw new LegatoError("usage", `Write --origin as to=text, with one of ${ORIGINS.join(", ")}.`);
    if (!declared || declared.includes(name)) return [name, origin];
    const remedy = declared.length > 0 ? suggestion(name, declared) : "It has none.";
    throw new LegatoError("usage", `${name} is not a target of ${tool}. ${remedy}`);
  });
  return Object.fromEntries(entries);
}

function parseJson(text: string, what: string): unknown {
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new LegatoError("usage", `${what} not JSON (${messageOf(error)}). Put the JSON in single quotes.`);
  }
}

/** The call as the gate would put it: paths through their symlinks, and a folder with its contents. */
function resolved(call: Call, workspace: FileWorkspace, isBuiltIn: boolean): Call {
  const mayBeOutside = call.tool === "read_file" || call.tool === "list_dir";
  const declared = resolveEffects(
    call.effects.map((effect) => ("path" in effect ? { ...effect, mayBeOutside } : effect)),
    workspace,
  );
  const [source, destination] = declared.filter((effect) => "path" in effect);
  if (!isBuiltIn || !source || (!destination && source.kind !== "delete")) return { ...call, effects: declared };

  const inside = [...workspace.tree(source.path, new Map()).keys()].filter((path) => path !== source.path);
  const planned = inside.flatMap((path): Effect[] => [
    { kind: source.kind, path },
    ...(destination ? [{ ...destination, path: destination.path + path.slice(source.path.length) }] : []),
  ]);
  return {
    ...call,
    effects: [...declared, ...planned],
    risk: !destination && inside.length > 0 ? "critical" : call.risk,
  };
}

function showExplanation(out: Screen, call: Call, explanation: Explanation, isLoaded: boolean): void {
  const { verdict, matched, near, modeDefault, redacts } = explanation;
  const colour = ({ allow: "green", ask: "yellow", deny: "red" } as const)[verdict.decision];
  out.line(`${verdict.decision}, by ${verdict.rule}: ${verdict.reason}`, colour);
  const section = (title: string, lines: (string | false | 0 | undefined)[] = []) => {
    const present = lines.filter((line) => typeof line === "string");
    if (present.length > 0) out.line(title, "bold");
    for (const line of present) out.line(`  ${line}`);
  };
  section(
    "Matching rules",
    matched.map(({ rule, place, decision = "-", reason }) =>
      `${decision}  ${rule}  ${place}  ${reason ?? ""}`.trimEnd(),
    ),
  );
  section(
    "Rules that did not match",
    near.map(({ rule, place, why }) => `${rule}  ${place}  ${why}`),
  );
  section("Findings", verdict.findings);
  section(`Default of ${modeDefault.mode} mode`, [`${modeDefault.decision}  ${modeDefault.reason}`]);
  section("Also", [
    !isLoaded &&
      `${call.tool} is not loaded, so it was judged with the risk ${call.risk} and with no default or conversion of its schema (see --tools and --risk)`,
    verdict.approvers && `needs ${verdict.approvers} different approvers`,
    verdict.approverRoles && `needs a yes from ${holdersOf(verdict.approverRoles)}`,
    verdict.expiresInMs && `the question expires after ${verdict.expiresInMs / 1000} s`,
    verdict.offer && `"always" would allow ${verdict.offer.label}`,
    verdict.streams && "the model does not wait for the result",
    ...(verdict.tallies ?? []).map(({ name, amount }) => `adds ${amount} to ${name}, taken as 0 so far`),
    ...Object.entries(originsOf(call.targets ?? [])).map(
      ([name, origin]) => `the target ${name} is taken to have the origin ${origin} (see --origin)`,
    ),
    redacts.length > 0 && `never stored: ${redacts.join(", ")}`,
  ]);
}
