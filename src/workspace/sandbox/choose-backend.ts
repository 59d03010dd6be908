import { messageOf } from "../../core/errors.ts";
import { sandboxProblems } from "../../core/wording/commands.ts";
import type { Backend, SandboxSetup } from "./backend.ts";
import { withoutSecrets } from "./environment.ts";
import { findProgram, trustedPath } from "./host-paths.ts";
import { startShell } from "./process-tree.ts";
import type { Reach } from "./reach.ts";
import type { Scratch } from "./scratch.ts";

/** The best confinement that really works here. Where there is none, the backend says why. */
export async function chooseBackend(
  setup: SandboxSetup,
  kind: "auto" | "none",
  reach: Reach,
  scratch: Scratch,
): Promise<Backend> {
  if (kind === "none") return unconfined(setup, true, sandboxProblems.chosen);
  try {
    return await confined(setup, reach, scratch);
  } catch (error) {
    return unconfined(setup, false, messageOf(error));
  }
}

async function confined(setup: SandboxSetup, reach: Reach, scratch: Scratch): Promise<Backend> {
  const { platform } = process;
  if (platform !== "linux" && platform !== "darwin") throw new Error(sandboxProblems.noPlatform(platform));
  // On Linux sandbox-runtime needs bubblewrap too, so it is no way out there.
  if (platform === "linux") {
    const bwrap = findProgram("bwrap", trustedPath(setup));
    if (!bwrap) throw new Error(sandboxProblems.missing);
    return (await import("./bubblewrap/probe.ts")).openBubblewrap(setup, reach, bwrap, scratch);
  }
  const { findSandboxRuntime, openSandboxRuntime } = await import("./sandbox-runtime.ts");
  const program = findSandboxRuntime();
  if (!program) throw new Error(sandboxProblems.notOnMac);
  return openSandboxRuntime(setup, reach, program, scratch);
}

export function unconfined({ workspace, env }: SandboxSetup, chose: boolean, why: string): Backend {
  return {
    confinement: { confined: false, chose, why },
    start: ({ command, onOutput }) => startShell(command, workspace.root, withoutSecrets(env), onOutput),
  };
}
