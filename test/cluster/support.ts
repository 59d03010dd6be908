import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { eventually } from "../server/support.ts";
import { append } from "../support/harness.ts";

export const LINES = 8;
const line = (number: number) => `confidential line ${number}\n`;
export const linesUpTo = (count: number) => Array.from({ length: count }, (_none, at) => line(at + 1)).join("");

/**
 * A scripted model that appends numbered lines to one file, and carries on from the last that the request shows it to
 * have written. It never sees the file, so a call that ran twice or was lost shows there. Its first response for a
 * run waits after three lines until `isOpen`.
 */
export function counter(isOpen: () => boolean) {
  return (request) => {
    const said = request.body.messages.filter(({ role }) => role === "assistant").map(({ content }) => content);
    const whole = [...said.join("").matchAll(/line (\d+)\n<\/act:append_file>/g)];
    const done = Number(whole.at(-1)?.[1] ?? 0);
    const calls = Array.from({ length: LINES - done }, (_none, at) => append("log.txt", line(done + at + 1)));
    const hold = done === 0 ? ["Half way.\n", { until: isOpen }] : [];
    return [...calls.slice(0, 3), ...hold, ...calls.slice(3), "Done."];
  };
}

/** Starts runs for `counter`, each in a workspace of its own under `folder`. */
export async function startCounting(client, folder: string, name: string, count: number) {
  const names = Array.from({ length: count }, (_none, at) => `${name}-${at}`);
  const runs = await Promise.all(names.map((workspace) => client.start({ prompt: "A confidential task.", workspace })));
  const files = names.map((workspace) => join(folder, workspace, "log.txt"));
  const logs = () => files.map((file) => (existsSync(file) ? readFileSync(file, "utf8") : ""));
  const expectLines = (lines: number) => expect(logs()).toEqual(files.map(() => linesUpTo(lines)));
  return { runs, logs, expectLines, untilHalfWay: () => eventually(() => expectLines(3)) };
}
