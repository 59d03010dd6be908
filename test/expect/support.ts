import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { systemPath } from "../sandbox/shell.ts";
import { harness } from "../support/harness.ts";
import { tempFolder } from "../workspace/folders.ts";

export const command = (text: string, attributes = "") =>
  `<act:run_command${attributes}>\n${text}\n</act:run_command>\n`;
export const expecting = (text: string, what = "success") => command(text, ` expect="${what}"`);

/** A git repository whose test passes once `sum.txt` holds 4. Commands are allowed, and "Seen." answers any surprise. */
export async function repository(replies, setup = {}) {
  const home = tempFolder({ ".gitconfig": "[user]\nname = Test User\nemail = user@example.com\n" });
  const env = { PATH: systemPath, HOME: home, LEGATO_HOME: join(home, "state") };
  const files = {
    "sum.txt": "3\n",
    "test.sh": 'if grep -q 4 sum.txt; then echo "1 passing"; else echo "expected 4, got $(cat sum.txt)"; exit 1; fi\n',
  };
  const h = await harness([...replies, "Seen."], {
    files,
    env,
    policy: { mode: "auto" },
    onApproval: () => true,
    ...setup,
  });
  const git = (...args: string[]) => execFileSync("git", args, { cwd: h.root, env }).toString().trim();
  git("init", "-q");
  git("add", "-A");
  git("commit", "-qm", "first");
  return { ...h, lastCommit: () => git("log", "-1", "--format=%s") };
}
