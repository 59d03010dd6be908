import { execFileSync } from "node:child_process";
import { join, resolve } from "node:path";
import type { ApprovalRequest, RunOptions, RuntimeOptions } from "../../src/index.ts";
import { harness } from "../support/harness.ts";
import { type Files, tempFolder } from "../workspace/folders.ts";
import { systemPath } from "./shell.ts";

interface Setup {
  /** The user's home folder. The workspace is `at` in it, after `prepare` has run there in bash. */
  home?: Files;
  at?: string;
  prepare?: string;
  policy?: RuntimeOptions["policy"];
  env?: object;
  guidance?: boolean;
  store?: RuntimeOptions["store"];
}

/** The real runtime in `auto` mode, where a scripted model runs one command after another in one session. */
export async function sessionOn({ home: files, at = "app", prepare, policy, env: more, guidance, store }: Setup = {}) {
  const identity = "[user]\nname = Test User\nemail = user@example.com\n";
  const home = tempFolder({ ".gitconfig": identity, "app/": "", ...files });
  const env = { PATH: systemPath, HOME: home, LEGATO_HOME: join(home, "state"), ...more };
  const bash = (script: string) => execFileSync("bash", ["-ec", script], { cwd: home, env, stdio: "pipe" }).toString();
  if (prepare) bash(prepare);

  const replies: string[] = [];
  const asked: ApprovalRequest[] = [];
  const person = { approves: true };
  const legato = await harness(() => replies.shift(), {
    workspace: resolve(home, at),
    flow: "text",
    guidance,
    store,
    env,
    policy: { mode: "auto", ...policy },
    onApproval(request) {
      asked.push(request);
      return person.approves;
    },
  });
  let session: string | undefined;

  async function reply(text: string, options: RunOptions = {}) {
    replies.splice(0, replies.length, text, "Done.");
    asked.length = 0;
    const result = await legato.run("Go on.", { ...options, session });
    session = result.session;
    const told = legato.provider.requests.at(-1).text.replace(/[\s\S]*\[Legato receipts\]/, "");
    return { ...result, outcome: result.outcomes[0], told, rules: asked.map(({ rule }) => rule), asked: [...asked] };
  }
  const run = (command: string, attributes = "") =>
    reply(`<act:run_command ${attributes}>\n${command}\n</act:run_command>\n`);
  return { ...legato, home, bash, person, reply, run };
}
