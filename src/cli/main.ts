import { CommanderError } from "commander";
import { LegatoError, messageOf } from "../core/errors.ts";
import { withSavedKeys } from "../settings/saved-keys.ts";
import { overridden } from "../system/overridden.ts";
import { type Host, screensOf } from "./host.ts";
import { createProgram } from "./program.ts";

// A store that fails during a run is a status; one that cannot be opened at all was wrongly set.
const WRONG_SETTINGS = ["usage", "missing-key", "unknown-session", "store-unavailable"];

/** Runs one command line, and gives its exit code. Whatever goes wrong is one line on stderr. */
export async function main(args: string[], host: Host): Promise<number> {
  let exitCode = 0;
  const program = createProgram(await withKeys(host), (code) => {
    exitCode = code;
  });
  try {
    await program.parseAsync(args, { from: "user" });
    return exitCode;
  } catch (error) {
    if (error instanceof CommanderError && error.exitCode === 0) return 0;
    const { err } = screensOf(host);
    const message = messageOf(error).replace(/\s*\n\s*/g, " ");
    if (error instanceof CommanderError) {
      const command = program.commands.find((known) => known.name() === args[0])?.name();
      const help = ["legato", command, "--help"].filter(Boolean).join(" ");
      err.line(`legato: ${message.replace(/^error: |\.$/g, "")}. See \`${help}\`.`);
      return 2;
    }
    if (error instanceof LegatoError) {
      err.line(`legato: ${message}`);
      return WRONG_SETTINGS.includes(error.code) ? 2 : 1;
    }
    const trace = host.env.LEGATO_DEBUG && error instanceof Error ? error.stack : undefined;
    err.line(trace ?? `legato: ${message} (Set LEGATO_DEBUG=1 to see where.)`);
    return 1;
  }
}

/** A damaged file of keys stops only the commands that need one. */
async function withKeys(host: Host): Promise<Host> {
  const env = await withSavedKeys(host.env).catch((error: unknown) =>
    screensOf(host).err.line(`legato: ${messageOf(error)}`),
  );
  return env ? overridden(host, { env }) : host;
}
