import type { RunStatus } from "../core/journal/conversation-records.ts";
import type { RunEvent, RunResult } from "../core/journal/events.ts";
import type { Run } from "../core/loop/run-handle.ts";
import type { Model } from "../core/model.ts";
import type { Store } from "../core/store.ts";
import type { WiredRuntime } from "../runtime.ts";
import { type RuntimeOptions, type SessionOptions, wireRuntime } from "../runtime.ts";
import type { LoadedSettings } from "../settings/index.ts";
import type { ToolSource } from "../tools/define-tool.ts";
import { TerminalApprover } from "./approver.ts";
import { type Host, interruptible, screensOf } from "./host.ts";
import { isLandmark, remedyFor, showLeftovers } from "./next-steps.ts";
import { localUser } from "./place.ts";
import { Progress } from "./progress.ts";
import { fallbacksOf, type Settings } from "./settings.ts";
import { toolSourcesOf } from "./tool-sources.ts";

export const EXIT_CODES: Record<RunStatus, number> = {
  done: 0,
  failed: 1,
  stuck: 1,
  "needs-approval": 3,
  "over-budget": 4,
  cancelled: 130,
};

/** What a runtime is made from. */
interface RuntimeParts {
  store: Store;
  workspace?: string;
  /** Absent for a pasted reply. */
  model?: Model;
  settings: Settings;
  loaded: LoadedSettings;
  /** An editor's MCP servers, and their secrets. */
  sources?: ToolSource[];
  secrets?: Record<string, string>;
}

interface RunRequest extends RuntimeParts {
  json?: boolean;
  /** The prompt or the reply came through stdin, so answers to questions cannot. */
  stdinIsTaken?: boolean;
  start(runtime: WiredRuntime, options: SessionOptions): Run;
}

/** Takes a run to its end, showing it as it goes, and says what to do next if it did not finish. */
export async function drive(host: Host, request: RunRequest): Promise<RunResult> {
  const { settings, stdinIsTaken = false } = request;
  const { out, err } = screensOf(host);
  const progress = new Progress(out, err);
  const approver = new TerminalApprover(host, err, stdinIsTaken, (question) => progress.whileAsking(question));
  const onTerminal = host.stderr.isTTY && (host.stdin.isTTY || stdinIsTaken);
  const asks = settings.approvals === undefined ? onTerminal : settings.approvals === "ask";

  const runtime = runtimeOf(host, request, asks ? { onApproval: approver.ask, onElicitation: approver.elicit } : {});

  const landmarks: RunEvent[] = [];
  const result = await interruptible(host, async (abortSignal) => {
    const run = request.start(runtime, { abortSignal, principal: localUser() });
    for await (const event of run) {
      if (isLandmark(event)) landmarks.push(event);
      if (request.json && event.type === "notice" && event.kind === "tools") err.line(`legato: ${event.message}`);
      if (request.json) out.json(event);
      else progress.show(event);
    }
    return run.result;
  }).finally(() => {
    approver.close();
    return runtime.close();
  });

  showLeftovers({ out, err }, request.json ? { session: result.session } : result, landmarks);
  if (result.error) err.line(`legato: ${result.error.message} ${remedyFor(result, settings, landmarks)}`.trimEnd());
  return result;
}

/** How a front end asks its user. */
export type Asking = Pick<RuntimeOptions, "onApproval" | "onElicitation">;

/** The packs, servers and APIs that are configured just now. */
export function moreToolsOf(
  host: Host,
  { workspace, settings, loaded }: Pick<RuntimeParts, "workspace" | "settings" | "loaded">,
) {
  // A chat that was taught by `legato prompt` knows only the built-in tools.
  if (settings.pasted) return undefined;
  return toolSourcesOf(host, { workspace, loaded, mcpConfigs: settings.mcpConfig ?? [], packs: settings.tools ?? [] });
}

export function runtimeOf(
  host: Host,
  parts: RuntimeParts,
  asking: Asking = {},
  more = moreToolsOf(host, parts),
): WiredRuntime {
  const { store, workspace, model, settings, loaded } = parts;
  const { mode, sandbox, flow, reasoningCalls, maxRounds, maxOutputTokens, idleTimeoutMs, contextWindow } = settings;
  const { maxTokens, maxCost } = settings;
  for (const warning of more?.warnings ?? []) screensOf(host).err.line(`legato: ${warning}`);

  const isCoding = !settings.pasted && workspace !== undefined;
  return wireRuntime(
    {
      model,
      store,
      workspace,
      flow,
      reasoningCalls,
      env: host.env,
      reasoningEffort: settings.reasoningEffort,
      guidance: !settings.pasted,
      todos: isCoding,
      subagents: isCoding,
      fallback: fallbacksOf(host, settings),
      tools: [...(more?.sources ?? []), ...(parts.sources ?? [])],
      secrets: { ...more?.secrets, ...parts.secrets },
      policy: { mode, sandbox, approvals: settings.approvals, rules: more?.rules },
      limits: { maxRounds, maxTokens, maxCost, maxOutputTokens, idleTimeoutMs, contextWindow },
      ...asking,
    },
    // The process ends with its run, and so would an MCP server that it has started.
    { settings, layers: loaded.layers, waitsForJobs: true },
  );
}
