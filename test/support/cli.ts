import { spawn } from "node:child_process";
import { fileURLToPath } from "node:url";
import { onTestFinished } from "vitest";
import type { ScriptedFormat, ScriptedProviderOptions } from "../../src/testing/index.ts";
import { scripted, temporaryFolder } from "./harness.ts";

/** The built command, which `scripts/test` makes first. */
export const CLI = process.env.LEGATO_TEST_CLI ?? fileURLToPath(new URL("../../dist/cli.js", import.meta.url));

const PROVIDERS = { chat: "compatible", anthropic: "anthropic", responses: "openai", gemini: "google" };

interface Launch {
  cwd: string;
  env: Record<string, string | undefined>;
  /** `null` leaves stdin open. */
  input?: string | Uint8Array | null;
  /** What to start instead of the built command. */
  command?: string[];
}

/** Starts the command with nothing of this process's environment but its PATH. */
export function launch(args: string[], { cwd, env, input = "", command = [process.execPath, CLI] }: Launch) {
  const child = spawn(command[0], [...command.slice(1), ...args], { cwd, env: { PATH: process.env.PATH, ...env } });
  onTestFinished(() => void child.kill("SIGKILL"));
  const output = { stdout: "", stderr: "" };
  for (const name of ["stdout", "stderr"] as const) {
    child[name].setEncoding("utf8").on("data", (text) => {
      output[name] += text;
    });
  }
  child.stdin.on("error", () => {});
  if (input !== null) child.stdin.end(input);

  /** The whole JSON lines printed so far. */
  const events = () =>
    output.stdout
      .split("\n")
      .slice(0, -1)
      .map((line) => JSON.parse(line));
  const exited = new Promise<number | null>((resolve) => child.on("close", resolve)).then((code) => ({
    code,
    ...output,
    events,
    last: () => events().at(-1),
    outcomes: () => events().flatMap((event) => (event.type === "call.settled" ? event.outcome : [])),
  }));
  return { child, output, events, exited };
}

type Setup = Omit<ScriptedProviderOptions, "replies"> & {
  files?: Record<string, string | Uint8Array>;
  format?: ScriptedFormat;
};

/** A workspace, a state folder and a scripted provider for the built command. */
export async function cliHarness(replies: ScriptedProviderOptions["replies"] = [], setup: Setup = {}) {
  const { files, format = "chat", ...pacing } = setup;
  const [folder, home] = [temporaryFolder(files), temporaryFolder()];
  const provider = await scripted({ replies, ...pacing });
  const env = {
    LEGATO_HOME: home.root,
    HOME: home.root,
    ANTHROPIC_API_KEY: "dummy-key",
    OPENAI_API_KEY: "dummy-key",
    GEMINI_API_KEY: "dummy-key",
  };
  const model = ["-m", `${PROVIDERS[format]}/scripted`, "--base-url", provider.url];
  const start = (args: string[], more: Partial<Launch> = {}) =>
    launch(args, { cwd: folder.root, ...more, env: { ...env, ...more.env } });
  return {
    ...folder,
    home,
    provider,
    model,
    start,
    legato: (args: string[], more?: Partial<Launch>) => start(args, more).exited,
    /** `legato run --json --mode edit` against the scripted provider. */
    run: (flags: string[] = [], prompt = "Do the task.") =>
      start(["run", ...model, "--json", "--mode", "edit", ...flags, prompt]).exited,
    told: (index: number) => provider.requests[index].text,
  };
}
