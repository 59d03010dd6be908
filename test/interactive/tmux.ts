import { execFile, spawnSync } from "node:child_process";
import { promisify } from "node:util";
import { expect, onTestFinished, vi } from "vitest";
import type { ScriptedProviderOptions } from "../../src/testing/index.ts";
import { CLI } from "../support/cli.ts";
import { scripted, temporaryFolder } from "../support/harness.ts";

/** In CI a missing tmux is a failure. */
export const noTmux = process.env.CI !== "true" && spawnSync("tmux", ["-V"]).status !== 0;

interface Setup extends Omit<ScriptedProviderOptions, "replies"> {
  files?: Record<string, string>;
  env?: Record<string, string>;
  columns?: number;
  rows?: number;
}

/** A shell in a real terminal, on a tmux server of its own, with `legato` on its path and a scripted provider. */
export async function terminal(replies: ScriptedProviderOptions["replies"], setup: Setup = {}) {
  const { files, env: more, columns = 80, rows = 30, ...pacing } = setup;
  const [folder, home] = [temporaryFolder(files), temporaryFolder()];
  const own = temporaryFolder({ "tmux.conf": "set -g status off\nset -g history-limit 5000\n" });
  const provider = await scripted({ replies, ...pacing });
  const env = { PATH: process.env.PATH, LANG: "C.UTF-8", HOME: home.root, LEGATO_HOME: home.root, PS1: "$ ", ...more };
  const server = ["-u", "-S", own.path("socket"), "-f", own.path("tmux.conf")];
  const tmux = async (...args: string[]) => (await promisify(execFile)("tmux", [...server, ...args], { env })).stdout;
  own.put("pids", "");
  own.put("start", `echo $$ >> '${own.path("pids")}'; exec '${process.execPath}' '${CLI}' "$@"`);
  own.put("rc", `PS1='$ '; unset HISTFILE\nlegato() { sh '${own.path("start")}' "$@"; echo "exit $?"; }\n`);
  const size = ["-x", `${columns}`, "-y", `${rows}`];
  await tmux(
    "new-session",
    "-d",
    ...size,
    "-c",
    folder.root,
    "sh",
    "-c",
    `exec bash --noediting --rcfile ${own.path("rc")}`,
  );
  onTestFinished(async () => {
    await tmux("kill-server").catch(() => {});
    // Losing its terminal must end the command.
    const stateOf = (pid: string) => spawnSync("ps", ["-o", "stat=", "-p", pid], { encoding: "utf8" }).stdout.trim();
    await eventually(() => {
      for (const pid of own.read("pids").match(/\d+/g) ?? []) expect(stateOf(pid)).toMatch(/^(Z.*)?$/);
    });
  });

  /** All that the terminal holds, its scrollback included. */
  const text = async (...flags: string[]) => (await tmux("capture-pane", "-p", "-S", "-", ...flags)).trimEnd();
  const eventually = (check: () => unknown) => vi.waitFor(check, { timeout: 20_000, interval: 40 });
  const keys = (...names: string[]) => tmux("send-keys", ...names);
  const type = (words: string) => tmux("send-keys", "-l", "--", words);
  const send = (words: string) => type(`${words}\r`);
  const see = (wanted: string | RegExp) =>
    eventually(async () => {
      const shown = await text();
      expect(shown).toMatch(wanted);
      return shown;
    }) as Promise<string>;
  const model = `-m compatible/scripted --base-url ${provider.url}`;
  return {
    ...folder,
    ...{ home, provider, model, tmux, text, eventually, keys, type, send, see },
    /** Waits for the message box of an agent with nothing to do, below `after`. */
    idle: (after = "") => see(new RegExp(`${after}.*\\n› Say what to do`, "s")),
    /** Answers a question once it takes keys. */
    async answer(key: string) {
      await see("❯");
      await keys(key);
    },
    async paste(words: string) {
      await tmux("set-buffer", "--", words);
      await tmux("paste-buffer", "-p");
    },
    format: async (name: string) => (await tmux("display-message", "-p", `#{${name}}`)).trim(),
  };
}
