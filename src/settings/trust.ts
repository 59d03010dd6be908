import { mkdirSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { digest } from "../core/digest.ts";
import type { Environment } from "../core/environment.ts";
import { LegatoError } from "../core/errors.ts";
import { codeOf } from "../system/errors.ts";
import { stateFolder } from "../system/state-folder.ts";
import { type Defaults, keysNeedingTrust } from "./defaults.ts";
import { readSettingsBytes } from "./document.ts";
import type { SettingsLayer } from "./layer.ts";
import { MCP_FILE, SETTINGS_FILE } from "./places.ts";

/** A project's files, read once, so that what is trusted is what is used. */
export interface Project {
  root: string;
  settings?: Uint8Array;
  mcp?: Uint8Array;
  trust: "trusted" | "untrusted" | "changed";
}

/** Something in a project's settings that holds only once it is trusted. */
export interface Privilege {
  key: string;
  detail: string;
}

export function readProject(workspace: string, env: Environment): Project {
  let root: string;
  try {
    root = realpathSync.native(workspace);
  } catch (error) {
    const problem = codeOf(error) === "ENOENT" ? "does not exist" : `cannot be opened (${codeOf(error)})`;
    throw new LegatoError("usage", `The workspace ${workspace} ${problem}. Check the path.`);
  }
  const files = {
    root,
    settings: readSettingsBytes(join(root, SETTINGS_FILE)),
    mcp: readSettingsBytes(join(root, MCP_FILE)),
  };
  try {
    return { ...files, trust: readFileSync(recordFile(root, env), "utf8") === recordOf(files) ? "trusted" : "changed" };
  } catch {
    // A record that cannot be read gives no trust.
    return { ...files, trust: "untrusted" };
  }
}

export function setTrust(project: Project, env: Environment, trusted: boolean): void {
  const file = recordFile(project.root, env);
  try {
    rmSync(file, { force: true });
    if (!trusted) return;
    mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
    writeFileSync(file, recordOf(project), { mode: 0o600 });
  } catch (error) {
    throw new LegatoError(
      "usage",
      `${file} cannot be written (${codeOf(error)}). Set LEGATO_HOME to a folder of yours.`,
    );
  }
}

function recordFile(root: string, env: Environment): string {
  return join(stateFolder(env), "trust", `${digest(root)}.json`);
}

function recordOf({ root, settings, mcp }: Omit<Project, "trust">): string {
  return `${JSON.stringify({ root, settings: settings && digest(settings), mcp: mcp && digest(mcp) })}\n`;
}

/** Splits a project's layer into what only tightens and what needs trust. */
export function withoutPrivileges(
  layer: SettingsLayer,
  otherwise: Defaults,
): { layer: SettingsLayer; privileges: Privilege[] } {
  const keys = keysNeedingTrust(layer.defaults, otherwise);
  const text = (value: unknown) => (typeof value === "string" ? value : JSON.stringify(value));
  const privileges = [
    ...keys.map((key) => ({ key, detail: text(layer.defaults[key]) })),
    ...layer.rules.flatMap(({ id, decision, streams, when, tool, risk, path, command, host, user, role, tenant }) => {
      const matchers = Object.entries({
        tool,
        risk,
        path,
        command,
        host,
        user,
        role,
        tenant,
        when: when && [when.text],
      });
      const scope = matchers.flatMap(([name, values]) => (values ? `${name} ${values.join(", ")}` : [])).join("; ");
      const detail = `${id}: ${scope || "every call"}`;
      return [
        ...(decision === "allow" ? [{ key: "allow rules", detail }] : []),
        ...(streams ? [{ key: "streams", detail }] : []),
      ];
    }),
    ...(layer.hosts ?? []).map((detail) => ({ key: "network.allow", detail })),
    ...layer.show.map((detail) => ({ key: "files.show", detail })),
  ];
  const rules = layer.rules
    .map((rule) => ({ ...rule, decision: rule.decision === "allow" ? undefined : rule.decision, streams: undefined }))
    .filter(({ decision, redact }) => decision || redact);
  const defaults = Object.fromEntries(
    Object.entries(layer.defaults).filter(([key]) => !keys.includes(key as keyof Defaults)),
  );
  return { layer: { ...layer, rules, defaults, hosts: undefined, show: [] }, privileges };
}
