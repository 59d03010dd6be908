import { resolve } from "node:path";
import { nestsTooDeep } from "../core/arguments.ts";
import { digest } from "../core/digest.ts";
import type { Environment } from "../core/environment.ts";
import { isObject, type JsonObject } from "../core/json.ts";
import { DEFAULT_TENANT } from "../core/session/hold.ts";
import type { Store } from "../core/store.ts";
import type { Principal } from "../core/tool.ts";
import { syntaxProblems } from "../core/wording/syntax.ts";
import { homeOf } from "../settings/places.ts";
import { realPath } from "../system/paths.ts";
import type { Agent, Answer, HostCall } from "./event.ts";
import { HookedSession } from "./hooked-session.ts";
import { commandOf, onlyReads } from "./hosted-tool.ts";
import { fromRoot } from "./paths.ts";
import { type HookFlags, projectAround, settingsFor } from "./setup.ts";

const MOST_CALLS_IN_AN_EVENT = 1000;

interface Hook {
  agent: Agent;
  flags: HookFlags;
  store: Store;
  principal: Principal;
  env: Environment;
  deadline: AbortSignal;
  /** The command line that runs a command in Legato's sandbox, as a call of this session. */
  confined(session: string, root: string, command: string): string;
}

export function kindOf(agent: Agent, { hook_event_name: event }: JsonObject) {
  if (typeof event !== "string") throw new Error("the event has no hook_event_name.");
  return Object.hasOwn(agent.events, event) ? agent.events[event] : undefined;
}

/** Handles one of the agent's events. Only one that comes before a call has an answer other than `pass`. */
export async function handle(hook: Hook, payload: JsonObject): Promise<Answer> {
  const { agent, flags, store, env } = hook;
  const kind = kindOf(agent, payload);
  const [session, cwd] = [sessionOf(agent, textAt(payload, "session_id")), realPath(resolve(textAt(payload, "cwd")))];
  const info = await store.findSession({ tenant: DEFAULT_TENANT, session });
  if (!info && kind !== "before") return { decision: "pass" };
  // The event's folder follows the agent's `cd`, and the rules must not.
  const started = flags.dir ?? ((agent.projectVariable && env[agent.projectVariable]) || cwd);
  const root = info?.workspace?.root ?? projectAround(resolve(started), env);
  const hooked = new HookedSession(agent, { ...hook, session, root });
  if (kind === "end") return hooked.end().then(() => ({ decision: "pass" }));

  const input = payload.tool_input ?? {};
  if (nestsTooDeep(input)) throw new Error(syntaxProblems.tooDeep);
  const tool = textAt(payload, "tool_name");
  const { id, calls } = agent.read(tool, isObject(input) ? (input as JsonObject) : { input }, payload);
  if (calls.length > MOST_CALLS_IN_AN_EVENT) throw new Error(`it names more than ${MOST_CALLS_IN_AN_EVENT} files.`);
  const event = { id, calls: calls.map((call) => fromRoot(call, { root, cwd, home: homeOf(env) })) };
  if (kind === "after") return hooked.after(event, agent.reportOf(payload)).then(() => ({ decision: "pass" }));

  const [first] = event.calls;
  if (flags.confine && first && isWorthConfining(first))
    return { decision: "rewrite", command: hook.confined(session, root, commandOf(first.args)) };
  const aliases = { [tool]: event.calls.map((call) => call.tool), ...agent.aliases };
  return hooked.before(event, { ...settingsFor({ aliases }, flags, root, env), observes: flags.observe });
}

/** A command that only reads leaves nothing to undo, and one in the background can have no overlay. */
function isWorthConfining(call: HostCall): boolean {
  const { command, background } = call.args;
  return call.tool === "run_command" && typeof command === "string" && !background && !onlyReads(call);
}

function sessionOf(agent: Agent, id: string): string {
  return `${agent.name}-${/^[\w.-]{1,100}$/.test(id) ? id : digest(id).slice(0, 16)}`;
}

function textAt(payload: JsonObject, field: string): string {
  const value = payload[field];
  if (typeof value !== "string" || value === "") throw new Error(`the event has no ${field}.`);
  return value;
}
