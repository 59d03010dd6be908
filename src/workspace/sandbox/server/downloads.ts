import fs from "node:fs";
import { basename, join } from "node:path";
import { digest } from "../../../core/digest.ts";
import { canonicalJson } from "../../../core/json.ts";
import { entriesOf, statOf } from "../host-paths.ts";
import { removeTree } from "../scratch.ts";
import type { ServerRequest } from "./plan.ts";

const packageRunner = /^(npx|npm|uvx|uv|pipx|pnpx|pnpm|bunx)$/;
const keptUnusedMs = 30 * 24 * 3_600_000;

/**
 * A folder that lasts from one start to the next, for a command that downloads its server. The user's own caches are
 * no place for it: they may hold private packages, and their code runs outside the sandbox. Any change to the server's
 * settings gives it a new folder, so that nothing passes from one grant to another.
 */
export async function downloadsOf(request: ServerRequest, state: string): Promise<string | undefined> {
  const { command, args, env, grant, cwd, isHosted } = request;
  // Two tenants with the same settings must not share one.
  if (isHosted || !packageRunner.test(basename(command))) return undefined;
  const parent = join(state, "server-downloads");
  const folder = join(parent, digest(canonicalJson({ command, args, env, grant: { ...grant }, cwd })).slice(0, 32));
  fs.mkdirSync(folder, { recursive: true, mode: 0o700 });
  fs.utimesSync(folder, new Date(), new Date());
  for (const other of entriesOf(parent).map(({ name }) => join(parent, name)))
    if (Date.now() - (statOf(other)?.mtimeMs ?? Date.now()) > keptUnusedMs) await removeTree(other);
  return folder;
}

/** Points the package runners at that folder, as the server sees it. */
export function downloadVariables(folder: string): Record<string, string> {
  return {
    XDG_CACHE_HOME: folder,
    npm_config_cache: join(folder, "npm"),
    // Otherwise npm asks its registry about itself at each start.
    npm_config_update_notifier: "false",
    UV_PYTHON_INSTALL_DIR: join(folder, "python"),
  };
}
