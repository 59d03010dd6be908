// The entry of a bundle of its own, which `hook-start.ts` runs. It holds only what one hook event needs.
import { Command } from "commander";
import type { AgentName } from "../hooks/agents/names.ts";
import { signalsAskedFor } from "../telemetry/signals.ts";
import { hook } from "./commands/hook.ts";
import { storeFlags } from "./hook-command.ts";
import { hookOptions } from "./program/governing-options.ts";

/** Gives the exit code, or nothing if the event needs the full program, or its flags must be explained. */
export async function main(agent: AgentName, args: string[]): Promise<number | undefined> {
  if (storeFlags(process).databaseUrl || signalsAskedFor(process.env).length > 0) return undefined;
  const command = new Command()
    .helpOption(false)
    .exitOverride()
    .configureOutput({ writeErr: () => {} });
  for (const option of hookOptions()) command.addOption(option);
  try {
    command.parse(args, { from: "user" });
  } catch {
    return undefined;
  }
  return hook(process, agent, command.opts());
}
