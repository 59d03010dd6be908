import { createInterface } from "node:readline";
import { LegatoError } from "../core/errors.ts";
import { type Host, screensOf } from "./host.ts";
import { dropTypeAhead } from "./type-ahead.ts";

/** Asks on the terminal. Anything but a yes is a no. */
export async function confirmed(host: Host, question: string): Promise<boolean> {
  await dropTypeAhead(host.stdin);
  screensOf(host).err.write(`${question} [y/N] `, "yellow");
  for await (const line of createInterface({ input: host.stdin, terminal: false }))
    return /^y(es)?$/i.test(line.trim());
  return false;
}

/** Throws if a preview was named and things no longer stand as it showed them. */
export function checkPreview(seen: string | undefined, now: string, what: string): void {
  if (seen !== undefined && seen !== now) throw new LegatoError("stale-preview", `${what} Look again, then confirm.`);
}
