import { join } from "node:path";
import type { Environment } from "../core/environment.ts";
import { ToolError } from "../core/errors.ts";
import type { EngineOptions } from "../policy/engine.ts";
import { realPath } from "../system/paths.ts";
import { decodeText } from "../workspace/encoding.ts";
import { gitHookFinder } from "../workspace/git-hooks.ts";
import { hiddenCopies } from "../workspace/hidden-copies.ts";
import type { FileWorkspace } from "../workspace/index.ts";
import { statOf } from "../workspace/sandbox/host-paths.ts";

const LARGEST_BYTES = 1024 * 1024;

/** What policy may know of a workspace. */
export function policyViewOf(
  workspace: FileWorkspace | undefined,
  env: Environment = {},
): Pick<EngineOptions, "readFile" | "caseInsensitive" | "files"> {
  return {
    files: workspace && {
      isFolder: (path) => statOf(join(workspace.root, path))?.isDirectory() === true,
      home: env.HOME && realPath(env.HOME),
      gitHooks: gitHookFinder({ env, workspace }),
      hiddenCopies: (hides) => hiddenCopies(workspace, hides),
    },
    caseInsensitive: workspace?.platform === "darwin" || workspace?.platform === "win32",
    readFile(written) {
      try {
        const path = workspace?.resolve(written, "read");
        const stat = path === undefined ? undefined : workspace?.stat(path);
        if (!workspace || !path || stat?.kind !== "file" || stat.size > LARGEST_BYTES) return undefined;
        return decodeText(workspace.read(path, 0, stat.size))?.text;
      } catch (error) {
        if (error instanceof ToolError) return undefined;
        throw error;
      }
    },
  };
}
