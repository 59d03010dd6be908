import { isAbsolute, join } from "node:path";
import { ToolError } from "../core/errors.ts";
import type { JsonObject } from "../core/json.ts";
import { denied } from "../core/refusals.ts";
import { pathProblems } from "../core/wording/files.ts";
import { BUILT_IN } from "../policy/sample.ts";
import { isInside, pathFrom, realPath } from "../system/paths.ts";
import type { FileWorkspace } from "../workspace/index.ts";
import type { HostCall } from "./event.ts";

const PATH_ARGUMENTS = ["path", "source", "destination", "cwd"];

/** Another agent may reach what Legato's own tools cannot. Such a path is still judged, but gets no snapshot. */
export function reachingOutside(workspace: FileWorkspace, stateFolder: string): FileWorkspace {
  return {
    ...workspace,
    resolve(path, access) {
      try {
        return workspace.resolve(path, access);
      } catch (error) {
        if (!(error instanceof ToolError)) throw error;
        const real = realPath(isAbsolute(path) ? path : `${workspace.root}/${path}`);
        if (isInside(real, realPath(stateFolder))) throw denied(pathProblems.reserved(path));
        return pathFrom(workspace.root, real) || ".";
      }
    },
  };
}

/** The call with its paths from the workspace's root, as a rule's condition and a reader expect them. */
export function fromRoot(call: HostCall, { root, cwd, home }: { root: string; cwd: string; home: string }): HostCall {
  // A name that Legato's own tools cannot have must not pass for one of the project's checks.
  if (!Object.hasOwn(BUILT_IN, call.tool)) return { ...call, tool: call.tool.replace(/[^\w-]/g, "_").slice(0, 200) };
  const args: JsonObject = { ...(call.tool === "run_command" && { cwd: "." }), ...call.args };
  for (const name of PATH_ARGUMENTS) {
    const written = args[name];
    if (typeof written !== "string") continue;
    const expanded = written.replace(/^~(?=\/|$)/, () => home);
    const absolute = isAbsolute(expanded) ? expanded : `${cwd}/${expanded}`;
    // After a link, `..` leads elsewhere than the text suggests, so only the workspace may resolve it.
    const isPlain = !absolute.split(/[\\/]/).includes("..") && isInside(join(absolute), root);
    args[name] = isPlain ? pathFrom(root, absolute) || "." : absolute;
  }
  if (args.cwd === ".") delete args.cwd;
  return { ...call, args };
}
