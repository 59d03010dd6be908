import { messageOf } from "../../core/errors.ts";
import { type JsonObject, parseObject } from "../../core/json.ts";
import { oneLine } from "../../core/text.ts";
import { gatewayWords } from "../../core/wording/gateway.ts";
import { AGENTS, type AgentName } from "../../hooks/agents/index.ts";
import { handle, kindOf } from "../../hooks/index.ts";
import { DEFAULT_WAIT_SECONDS, type HookFlags } from "../../hooks/setup.ts";
import { commandLine, flagsOf, storeFlags } from "../hook-command.ts";
import { type Host, screensOf } from "../host.ts";
import { localUser, withStore } from "../place.ts";

const LARGEST_EVENT_BYTES = 32 * 1024 * 1024;
/** After its wait, a hook has this long to finish. Agents run the call if a hook times out. */
const LAST_SECONDS = 5;
/** All three agents block the call on this exit code, and on no other. */
const BLOCK = 2;

/** `legato hook <agent>`: one event on stdin, and the agent's own form of answer on stdout. */
export async function hook(host: Host, name: AgentName, flags: HookFlags): Promise<number> {
  const agent = AGENTS[name];
  const { wait = DEFAULT_WAIT_SECONDS } = flags;
  // Until the event has been read, it may be one that must be blocked.
  let kind: ReturnType<typeof kindOf> = "before";
  const fail = (cause: string) => {
    const blocks = kind === "before" && !flags.observe;
    screensOf(host).err.line(blocks ? gatewayWords.hookFailed(cause) : `legato: this event was not recorded: ${cause}`);
    return blocks ? BLOCK : 1;
  };
  const watchdog = setTimeout(() => host.exit(fail("it ran out of time.")), (wait + LAST_SECONDS) * 1000);
  const deadline = AbortSignal.timeout(wait * 1000);
  try {
    const payload = await eventOn(host.stdin);
    kind = kindOf(agent, payload);
    if (!kind) return 0;
    const confined = (session: string, dir: string, command: string) =>
      commandLine(["run", name, "--session", session, ...flagsOf({ ...flags, dir, confine: false }), "--", command]);
    const answer = await withStore(host, storeFlags(host), (store) =>
      handle({ agent, flags, store, deadline, confined, env: host.env, principal: localUser() }, payload),
    );
    const output = flags.observe ? undefined : agent.outputFor(answer, payload.tool_input as JsonObject);
    if (output) await new Promise((written) => host.stdout.write(`${JSON.stringify(output)}\n`, written));
    return 0;
  } catch (error) {
    return fail(oneLine(messageOf(error), 1000));
  } finally {
    clearTimeout(watchdog);
  }
}

async function eventOn(stdin: Host["stdin"]): Promise<JsonObject> {
  if (stdin.isTTY) throw new Error("an agent gives it an event on stdin. Set that up with `legato hook install`.");
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of stdin) {
    bytes += chunk.length;
    if (bytes > LARGEST_EVENT_BYTES) throw new Error("the event is over the limit of 32 MB.");
    chunks.push(chunk);
  }
  const payload = parseObject(new TextDecoder().decode(Buffer.concat(chunks)));
  if (!payload) throw new Error("the event is not a JSON object.");
  return payload;
}
