import { spawn } from "node:child_process";
import type { Environment } from "../core/environment.ts";

const OPENERS: Partial<Record<NodeJS.Platform, string[]>> = {
  darwin: ["open"],
  win32: ["rundll32", "url.dll,FileProtocolHandler"],
};

/**
 * Opens a web page, if the machine has a browser. The caller prints the address too, so a failure is ignored. No shell
 * sees the address, and no other scheme is opened, since that would start whatever program handles it.
 */
export function openInBrowser(env: Environment, page: string): void {
  const { protocol, href } = new URL(page);
  const ofDesktop = env.DISPLAY || env.WAYLAND_DISPLAY ? ["xdg-open"] : [];
  const [program, ...args] = env.BROWSER ? [env.BROWSER] : (OPENERS[process.platform] ?? ofDesktop);
  if (!program || !/^https?:$/.test(protocol)) return;
  spawn(program, [...args, href], { env, stdio: "ignore", detached: true })
    .on("error", () => {})
    .unref();
}
