import { EventEmitter } from "node:events";
import { Readable } from "node:stream";
import type { Host } from "../../src/cli/host.ts";
import { main } from "../../src/cli/main.ts";
import type { Report } from "../../src/eval/report.ts";
import type { ScriptedProviderOptions } from "../../src/testing/index.ts";
import { scripted, temporaryFolder } from "../support/harness.ts";

export const PRICES = 'prices: { "compatible/scripted": { input: 1000, output: 1000 } }\n';

/** A folder for suites, a state folder and a scripted provider, for the command line in this process. */
export async function bench(replies: ScriptedProviderOptions["replies"], files: Record<string, string | Uint8Array>) {
  const [folder, home] = [temporaryFolder(files), temporaryFolder()];
  const provider = await scripted({ replies });
  const signals = new EventEmitter();
  const env: Host["env"] = {
    PATH: process.env.PATH,
    HOME: home.root,
    LEGATO_HOME: home.root,
    LEGATO_MODEL: "compatible/scripted",
    LEGATO_BASE_URL: provider.url,
  };

  async function legato(...args: string[]) {
    const output = { stdout: "", stderr: "" };
    const stream = (name: keyof typeof output) => ({
      write(text: string) {
        output[name] += text;
      },
    });
    const host = {
      env,
      cwd: () => folder.root,
      stdin: Readable.from([]),
      stdout: stream("stdout"),
      stderr: stream("stderr"),
      on: signals.on.bind(signals),
      off: signals.off.bind(signals),
    };
    return { code: await main(args, host as unknown as Host), ...output };
  }

  async function evaluate(...args: string[]) {
    const { code, stdout, stderr } = await legato(
      "eval",
      ...(args[0] === "builtin" ? [] : ["suite.yaml"]),
      ...args,
      "--json",
    );
    if (stdout === "") throw new Error(stderr);
    const report: Report = JSON.parse(stdout);
    const trials = report.results.flatMap((result) => result.trials);
    return { code, report, trials, problems: trials.flatMap((trial) => trial.problems) };
  }
  return { ...folder, home, provider, env, signals, legato, evaluate };
}
