import { createInterface } from "node:readline";
import { Writable } from "node:stream";
import { LegatoError } from "../core/errors.ts";
import { type Host, inert } from "./host.ts";

/** Asks for one line on the terminal. What is typed for a secret is not shown, and no history keeps it. */
export async function askLine(host: Host, prompt: string, { secret = false } = {}): Promise<string> {
  const output = secret ? new Writable({ write: (_chunk, _encoding, done) => done() }) : host.stderr;
  // The terminal stops echoing here, before the prompt invites anyone to type.
  const lines = createInterface({ input: host.stdin, output, terminal: true, historySize: 0, prompt: inert(prompt) });
  if (secret) host.stderr.write(inert(prompt));
  else lines.prompt();
  const line = await new Promise<string | undefined>((resolve) => {
    lines.once("line", resolve).once("close", resolve);
  });
  lines.close();
  if (secret || line === undefined) host.stderr.write("\n");
  if (line === undefined) throw new LegatoError("usage", "The question was left unanswered, so nothing has changed.");
  return line.trim();
}
