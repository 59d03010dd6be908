import type { Command, Option } from "commander";
import type { Host } from "../host.ts";

/** What a group of commands is defined with. An action imports its code, so that only the command that runs is loaded. */
export interface Definer {
  program: Command;
  host: Host;
  exit(code: number): void;
}

export function addCommand(parent: Command, usage: string, description: string, ...groups: Option[][]): Command {
  // `legato keys` alone means `legato keys list`, and likewise for tenants and tools.
  const added = parent.command(usage, { isDefault: usage === "list" }).description(description);
  for (const option of groups.flat()) added.addOption(option);
  return added;
}
