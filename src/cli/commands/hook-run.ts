import { untilFree } from "../../core/busy.ts";
import { systemClock } from "../../core/clock.ts";
import { waitForAnswer } from "../../core/session/answer-wait.ts";
import type { SessionCallResult } from "../../core/session/call-result.ts";
import { DEFAULT_TENANT } from "../../core/session/hold.ts";
import { gatewayWords } from "../../core/wording/gateway.ts";
import { AGENTS, type AgentName } from "../../hooks/agents/index.ts";
import { DEFAULT_WAIT_SECONDS, type HookFlags, settingsFor } from "../../hooks/setup.ts";
import { wireRuntime } from "../../runtime.ts";
import { timeoutSignal } from "../../system/waiting.ts";
import { maxTimeoutMs } from "../../tools/command/run-command.ts";
import { storeFlags } from "../hook-command.ts";
import { type Host, interruptible, screensOf } from "../host.ts";
import { localUser, withStore } from "../place.ts";

/** The agent has a timeout of its own, and stops this process when that runs out. */
const TIMEOUT_MS = maxTimeoutMs;
/** What a shell gives for a command that it found but could not run. */
const NOT_RUN = 126;

/** `legato hook run`: what `--confine` puts in place of an agent's command. */
export function runConfined(host: Host, agent: AgentName, command: string, flags: HookFlags & { session: string }) {
  const { dir: workspace = host.cwd(), session, wait = DEFAULT_WAIT_SECONDS } = flags;
  const { layers, mode, approvals } = settingsFor(AGENTS[agent], flags, workspace, host.env);
  return withStore(host, storeFlags(host), async (store) => {
    const runtime = wireRuntime({ store, workspace, env: host.env, policy: { mode, approvals } }, { layers });
    const result = await interruptible(host, async (abortSignal): Promise<SessionCallResult> => {
      const deadline = AbortSignal.any([abortSignal, timeoutSignal(wait * 1000)]);
      const calls = runtime.session(session, { principal: localUser(), abortSignal });
      const call = () => calls.call("run_command", { command, timeout_ms: TIMEOUT_MS }, { origin: "hook", agent });
      const key = { tenant: DEFAULT_TENANT, session };
      for (;;) {
        const ended = await untilFree(call, () => deadline.aborted);
        if (ended.outcome !== "pending") return ended;
        if (!(await waitForAnswer({ store, clock: systemClock }, key, ended.call, deadline))) return ended;
      }
    }).finally(() => runtime.close());
    if (result.outcome === "ok") {
      host.stdout.write(`${String(result.output).trimEnd()}\n`);
      return result.exitCode ?? 0;
    }
    screensOf(host).err.line(
      `Legato: ${result.outcome === "pending" ? gatewayWords.pending(result.approval) : result.output}`,
    );
    return NOT_RUN;
  });
}
