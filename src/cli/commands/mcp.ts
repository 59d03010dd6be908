import { homedir } from "node:os";
import { LegatoError } from "../../core/errors.ts";
import { checkSessionId } from "../../core/session/hold.ts";
import { DEFAULT_WAIT_MS, Gateway, LINGER_MS } from "../../gateway/index.ts";
import { serveOnStdio } from "../../gateway/stdio.ts";
import { wireRuntime } from "../../runtime.ts";
import { isInside } from "../../system/paths.ts";
import { openWorkspace } from "../../workspace/index.ts";
import { type Host, interruptible, screensOf } from "../host.ts";
import { localUser, type PlaceFlags, withStore } from "../place.ts";
import { type Settings, settingsOf } from "../settings.ts";
import { toolSourcesOf } from "../tool-sources.ts";

type McpFlags = Settings & PlaceFlags & { observe?: boolean; wait?: number };

export async function mcp(host: Host, flags: McpFlags): Promise<number> {
  const warn = (message: string) => screensOf(host).err.line(`legato: ${message}`);
  const { observe: observes } = flags;
  const workspace = workspaceOf(host, flags);
  // The project's rules hold for packs and upstream servers too, even where its files are not served.
  const { settings, loaded } = settingsOf(host, flags, { workspace: workspace ?? host.cwd() });
  const { mode, sandbox, approvals, mcpConfig: mcpConfigs = [], tools: packs = [] } = settings;
  const organisation = loaded.layers.find(({ origin }) => origin === "organisation");
  if (observes && organisation)
    throw new LegatoError("usage", `--observe would switch off your organisation's policy, ${organisation.source}.`);
  const session = flags.session === undefined ? undefined : checkSessionId(flags.session);
  const { sources, secrets, rules, warnings } = toolSourcesOf(host, {
    workspace,
    loaded,
    mcpConfigs,
    packs,
    onlyNamed: true,
  });
  for (const warning of warnings) warn(warning);
  if (observes) warn("Observing only: verdicts are recorded, and no call is refused or asked about.");

  return withStore(host, flags, async (store) => {
    const policy = { mode, sandbox, rules, approvals };
    const runtime = wireRuntime(
      { store, workspace, env: host.env, tools: sources, secrets, policy },
      { layers: loaded.layers, observes, lingerMs: LINGER_MS },
    );
    const gateway = new Gateway({
      ...{ runtime, store, session, warn, principal: localUser() },
      workspace: workspace === undefined ? undefined : openWorkspace(workspace).id,
      period: "process",
      waitMs: flags.wait === undefined ? DEFAULT_WAIT_MS : flags.wait * 1000,
      mayApprove: approvals !== "park",
    });
    await interruptible(host, (signal) => serveOnStdio(gateway, host.stdin, host.stdout, signal)).finally(() =>
      gateway.close(),
    );
    return 0;
  });
}

/** The current folder, if nothing else is to be served. */
function workspaceOf(host: Host, { dir, tools, mcpConfig }: McpFlags): string | undefined {
  if (dir !== undefined || tools || mcpConfig) return dir;
  // Desktop clients start their servers in such folders.
  if (!isInside(host.env.HOME ?? homedir(), host.cwd())) return host.cwd();
  throw new LegatoError("usage", `${host.cwd()} is not a project. Name the folder to serve with -C.`);
}
