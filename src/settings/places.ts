import { homedir } from "node:os";
import { posix, win32 } from "node:path";
import type { Environment } from "../core/environment.ts";

export const SETTINGS_FILE = "legato.yaml";
export const MCP_FILE = ".mcp.json";

export function homeOf(env: Environment): string {
  return env.HOME || env.USERPROFILE || homedir();
}

export function organisationFile(env: Environment, platform: NodeJS.Platform = process.platform): string {
  if (env.LEGATO_ORG_POLICY) return env.LEGATO_ORG_POLICY;
  if (platform === "win32") return win32.join(env.ProgramData || "C:\\ProgramData", "legato", "policy.yaml");
  return platform === "darwin" ? "/Library/Application Support/legato/policy.yaml" : "/etc/legato/policy.yaml";
}

export function userFile(env: Environment, platform: NodeJS.Platform = process.platform): string {
  const path = platform === "win32" ? win32 : posix;
  if (env.LEGATO_HOME) return path.resolve(env.LEGATO_HOME, SETTINGS_FILE);
  if (platform === "win32")
    return path.join(env.APPDATA || path.join(homeOf(env), "AppData", "Roaming"), "legato", SETTINGS_FILE);
  if (platform === "darwin") return path.join(homeOf(env), "Library/Application Support/legato", SETTINGS_FILE);
  // A relative path would let a project supply the user's settings.
  const xdg = env.XDG_CONFIG_HOME;
  return path.join(xdg && path.isAbsolute(xdg) ? xdg : path.join(homeOf(env), ".config"), "legato", SETTINGS_FILE);
}
