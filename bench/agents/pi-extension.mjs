// For pi's CLI: its own write tool, kept in order and inside the workspace, and ending the run when all succeed.
import { resolve, sep } from "node:path";
import { createWriteToolDefinition } from "@earendil-works/pi-coding-agent";

export default function extend(pi) {
  const write = createWriteToolDefinition(process.cwd());
  pi.registerTool({
    ...write,
    executionMode: "sequential",
    async execute(id, input, ...rest) {
      if (!resolve(input.path).startsWith(process.cwd() + sep))
        throw new Error(`${input.path} is outside the workspace.`);
      return { ...(await write.execute(id, input, ...rest)), terminate: true };
    },
  });
}
