import manifest from "../../../package.json" with { type: "json" };
import { serveEditor } from "../../acp/agent.ts";
import type { Setup } from "../../acp/backend.ts";
import { LegatoError } from "../../core/errors.ts";
import type { Approver } from "../../core/policy.ts";
import type { SessionInfo, Store } from "../../core/store.ts";
import { isLooser, MODES } from "../../policy/modes.ts";
import { stateFolder } from "../../system/state-folder.ts";
import { mcpTools } from "../../tools/mcp/index.ts";
import { lastSettings } from "../../trace/sessions.ts";
import { openWorkspace } from "../../workspace/index.ts";
import { runtimeOf } from "../drive.ts";
import { type Host, inert, interruptible } from "../host.ts";
import { configuredServers } from "../mcp-servers.ts";
import { localUser, type StoreFlags, withStore } from "../place.ts";
import { hasHadTheirSay, signed } from "../question.ts";
import { modelOf, type Settings, settingsOf } from "../settings.ts";
import { hiddenByLayers, maskingFor } from "../trace/masking.ts";

const NO_MODEL =
  "No model is chosen. Run `legato` in a terminal to pick one and save its key, or add -m provider/model to the " +
  "editor's command. Then restart the agent.";

export async function acp(host: Host, flags: Settings & StoreFlags): Promise<number> {
  return withStore(host, flags, async (store) => {
    const backend = {
      store,
      version: manifest.version,
      principal: localUser(),
      stateFolder: stateFolder(host.env),
      setUp: (root: string, earlier?: SessionInfo) => setUp(host, store, flags, root, earlier),
    };
    await interruptible(host, (signal) => serveEditor(backend, host.stdin, host.stdout, signal));
    return 0;
  });
}

async function setUp(host: Host, store: Store, flags: Settings, workspace: string, info?: SessionInfo): Promise<Setup> {
  const earlier: Settings = info ? await lastSettings(store, info) : {};
  const warnings: string[] = [];
  const from = { workspace, earlier: earlier.pasted ? {} : earlier };
  const { settings, loaded } = settingsOf(host, flags, from, (warning) => warnings.push(warning));
  if (settings.model === undefined) throw new LegatoError("missing-key", NO_MODEL);
  const model = modelOf(host, settings);
  const own = configuredServers(host, loaded.project, settings.mcpConfig ?? []);
  const asks = (settings.approvals ?? "ask") === "ask";

  return {
    mode: settings.mode ?? "ask",
    modes: MODES.filter((mode) => !loaded.layers.some(({ caps }) => caps?.mode && isLooser(mode, caps.mode))),
    warnings: [...warnings, ...own.warnings],
    masking: {
      ...(await maskingFor(host, store, workspace, info)),
      isHidden: hiddenByLayers(loaded.layers, openWorkspace(workspace)),
    },
    wire(mode, { servers, secrets }, approver, onElicitation) {
      // An editor may pass on the very servers that Legato's own files name.
      const others = Object.fromEntries(Object.entries(servers).filter(([name]) => !own.servers.has(name)));
      const source = mcpTools({ servers: others, tools: loaded.defaults.mcpTools, env: host.env, cwd: workspace });
      const parts = { store, workspace, model, settings: { ...settings, mode }, loaded, sources: [source], secrets };
      return runtimeOf(host, parts, asks ? { onApproval: asLocalUser(approver), onElicitation } : {});
    },
  };
}

/** Whoever sits at the editor is the run's user, and is shown any characters that could hide part of a question. */
function asLocalUser(approver: Approver): Approver {
  return async (request) =>
    hasHadTheirSay(request)
      ? { decision: "park" }
      : signed(await approver({ ...request, preview: inert(request.preview) }), request);
}
