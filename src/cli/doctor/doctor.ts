import { messageOf } from "../../core/errors.ts";
import { listOf, plural } from "../../core/text.ts";
import { openWorkspace } from "../../workspace/index.ts";
import { EXIT_CODES } from "../drive.ts";
import { type Host, interruptible, screensOf } from "../host.ts";
import type { StoreFlags } from "../place.ts";
import { type Settings, settingsOf } from "../settings.ts";
import type { Finding } from "./finding.ts";
import { checkSandbox, checkServers, checkStore, checkTelemetry } from "./machine-checks.ts";
import { checkModel } from "./model-checks.ts";

type DoctorFlags = Pick<Settings, "model" | "baseUrl" | "mcpConfig"> & StoreFlags & { dir?: string };

const STYLES = { ok: "green", warn: "yellow", fail: "red", skip: "dim" } as const;

export async function doctor(host: Host, flags: DoctorFlags): Promise<number> {
  const { out } = screensOf(host);
  const workspace = openWorkspace(flags.dir ?? host.cwd()).root;
  const { setup, findings: ofSettings } = checkSettings(host, flags, workspace);
  // A model named on the command line can be checked even if the settings cannot be read.
  const settings: Settings = setup?.settings ?? flags;
  const findings: Finding[] = [];

  const interrupted = await interruptible(host, async (signal) => {
    const unread = (check: Finding["check"]): Finding[] => [
      { check, status: "skip", message: "Not checked, since it depends on the settings." },
    ];
    const { loaded } = setup ?? {};
    const mcpConfigs = settings.mcpConfig ?? [];
    // On a version that is not supported, `bin.ts` lets no command start.
    const node: Finding = { check: "node", status: "ok", message: process.versions.node };
    // They run together, and are shown in this order as they finish.
    const checks = [
      [node, ...ofSettings],
      loaded || flags.model ? checkModel(host, settings, loaded?.layers ?? [], signal) : unread("model"),
      checkStore(host, flags),
      loaded ? checkSandbox(host, workspace, loaded) : unread("sandbox"),
      loaded ? checkServers(host, { workspace, loaded, mcpConfigs }, signal) : unread("mcp"),
      checkTelemetry(host, signal),
    ];
    for (const check of checks) {
      for (const finding of await check) {
        const message = finding.message.replace(/\s*\n\s*/g, " ");
        findings.push({ ...finding, message });
        if (flags.json || signal.aborted) continue;
        out.write(finding.status.padEnd(6), STYLES[finding.status]);
        out.line(`${finding.check.padEnd(11)}${message}`);
      }
    }
    return signal.aborted;
  });
  if (interrupted) return EXIT_CODES.cancelled;

  const failed = findings.filter(({ status }) => status === "fail").length;
  const next = evalCommand(settings.model, flags.baseUrl);
  if (flags.json) out.json({ ok: failed === 0, checks: findings, next });
  else {
    out.line(`\n${failed === 0 ? "Nothing is broken." : `${plural(failed, "check")} failed.`}`, "bold");
    out.line(`${failed === 0 ? "To" : "Once all pass, to"} see how well the model works here (this spends tokens):`);
    out.line(`  ${next}`);
  }
  return failed === 0 ? 0 : 1;
}

function checkSettings(host: Host, flags: DoctorFlags, workspace: string) {
  const found = (status: Finding["status"], message: string): Finding => ({ check: "settings", status, message });
  try {
    // The warnings become findings, so they are not also printed as a run prints them.
    const setup = settingsOf(host, flags, { workspace }, () => {});
    const { layers, warnings } = setup.loaded;
    const read =
      layers.length > 0 ? `Read ${listOf(layers.map(({ source }) => source))}.` : "No files; the defaults apply.";
    const findings = warnings.length > 0 ? warnings.map((warning) => found("warn", warning)) : [found("ok", read)];
    return { setup, findings };
  } catch (error) {
    return { findings: [found("fail", messageOf(error))] };
  }
}

function evalCommand(model: string | undefined, baseUrl: string | undefined): string {
  // Only what is safe to paste into a shell, which also leaves out a query that holds a key.
  const word = (text: string | undefined, otherwise: string) => (text && /^[\w./:-]+$/.test(text) ? text : otherwise);
  const command = `legato eval builtin -m ${word(model, "<provider/model>")}`;
  return baseUrl === undefined ? command : `${command} --base-url ${word(baseUrl, "<url>")}`;
}
