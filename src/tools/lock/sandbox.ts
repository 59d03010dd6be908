import type { Environment } from "../../core/environment.ts";
import { openWorkspace } from "../../workspace/index.ts";
import { createSandbox } from "../../workspace/sandbox/index.ts";

/** Nothing if a server can be confined on this machine. */
export async function whyNoSandbox({ root, env }: { root: string; env: Environment }): Promise<string | undefined> {
  const sandbox = createSandbox({ workspace: openWorkspace(root), env, kind: "auto" });
  const confinement = await sandbox.confinement().finally(() => sandbox.close());
  return confinement.confined ? undefined : confinement.why;
}
