import { Secrets } from "../../core/secrets.ts";
import { DEFAULT_TENANT } from "../../core/session/hold.ts";
import { plural } from "../../core/text.ts";
import { openResources } from "../../runtime/resources.ts";
import { defaultStorePath } from "../../runtime/sessions.ts";
import type { LoadedSettings } from "../../settings/index.ts";
import { signalsAskedFor } from "../../telemetry/signals.ts";
import { labelOf, standingsOf, upgradedRecord } from "../../tools/packs/hold.ts";
import type { Host } from "../host.ts";
import { type StoreFlags, withStore } from "../place.ts";
import { suppliersOf } from "../tool-sources.ts";
import { attempted, type Finding } from "./finding.ts";

const MCP_START_LIMIT_MS = 30_000;

export function checkStore(host: Host, flags: StoreFlags) {
  return attempted("store", () =>
    withStore(host, flags, async (store) => {
      // A store may open and still refuse a write. No real session can have this name.
      const key = { tenant: DEFAULT_TENANT, session: `(doctor ${process.pid})` };
      await store.createSession(key, null, Date.now());
      await store.deleteSession(key);
      const place = flags.databaseUrl ? "PostgreSQL" : defaultStorePath(host.env);
      return [{ check: "store", status: "ok", message: `${place} can be read and written.` }];
    }),
  );
}

export function checkSandbox({ env }: Host, workspace: string, { layers, defaults }: LoadedSettings) {
  return attempted("sandbox", async () => {
    const found = (status: Finding["status"], message: string): Finding[] => [{ check: "sandbox", status, message }];
    const policy = { mode: defaults.mode, sandbox: defaults.sandbox };
    const { sandbox } = openResources({ workspace, env, policy }, { layers });
    const confinement = await sandbox?.confinement().finally(() => sandbox.close());
    if (!confinement) return [];
    if (!confinement.confined) {
      const remedy = confinement.chose ? " Remove sandbox: none from your settings to confine them." : "";
      return found("warn", `${confinement.why}${remedy}`);
    }
    if (confinement.overlay) return found("ok", "Commands are confined, and their changes are staged.");
    const remedy = "Staging needs Linux with overlayfs, under the workspace and under LEGATO_HOME.";
    return found("warn", `Commands are confined, but their changes cannot be staged or undone. ${remedy}`);
  });
}

/** Starts only the servers that a run would, and leaves the lock as it is. */
export function checkServers(host: Host, configuration: Parameters<typeof suppliersOf>[1], signal: AbortSignal) {
  return attempted("mcp", async () => {
    const found = (status: Finding["status"], message: string): Finding => ({ check: "mcp", status, message });
    const { suppliers, lock, secrets, warnings } = suppliersOf(host, configuration, MCP_START_LIMIT_MS);
    const masked = new Secrets(host.env, secrets);
    const servers = suppliers.filter(({ kind }) => kind === "mcp" || kind === "registry");
    const listings = servers.map(async (server): Promise<Finding[]> => {
      const { tools, problems } = await server.source.list(signal).finally(() => server.source.close());
      const said = problems.map((problem) => masked.mask(problem));
      const remedy = server.entry ? "" : " Repair it, or take it out of the MCP configuration.";
      if (tools.length === 0 && said.length > 0) return [found("fail", said.join(" ") + remedy)];
      const record = server.entry?.tools ?? upgradedRecord(lock.records, server, tools) ?? lock.records.read(server);
      const held = record ? standingsOf(server, tools, record).filter((standing) => standing.held) : [];
      const offer = `The ${labelOf(server)} has ${plural(tools.length, "tool")}`;
      const confinement = server.confinement ? ` It is ${masked.mask(server.confinement)}.` : "";
      return [
        held.length === 0
          ? found("ok", `${offer}.${confinement}`)
          : found(
              "warn",
              `${offer}, with ${held.length} held as changed or new. Run \`${server.acceptCommand}\`.${confinement}`,
            ),
        ...said.map((problem) => found("warn", problem)),
      ];
    });
    const findings = [...warnings.map((warning) => found("warn", warning)), ...(await Promise.all(listings)).flat()];
    return findings.length > 0 ? findings : [found("skip", "No servers are configured.")];
  });
}

/** Runs go on without it, but someone who has asked for telemetry needs it to arrive. */
export function checkTelemetry({ env }: Host, signal: AbortSignal) {
  return attempted("telemetry", async () => {
    const found = (status: Finding["status"], message: string): Finding => ({ check: "telemetry", status, message });
    if (signalsAskedFor(env).length === 0) return [found("skip", "Off. OTEL_EXPORTER_OTLP_ENDPOINT turns it on.")];
    const { readSettings } = await import("../../telemetry/settings.ts");
    const { Collector } = await import("../../telemetry/collector.ts");
    const { destinations, problems, contentLimit } = readSettings(env);
    const probes = destinations.map(async (destination) => {
      const collector = new Collector(destination);
      signal.addEventListener("abort", () => collector.abandon());
      const problem = await collector.probe();
      const spans = `spans, ${contentLimit === undefined ? "without" : "with"} content`;
      if (problem) return found("fail", problem);
      return found("ok", `${collector.address} takes ${destination.signal === "TRACES" ? spans : "metrics"}.`);
    });
    const status = destinations.length < signalsAskedFor(env).length ? "fail" : "warn";
    return [...problems.map((problem) => found(status, problem)), ...(await Promise.all(probes))];
  });
}
