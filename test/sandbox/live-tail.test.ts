import { expect, test } from "vitest";
import { describeBubblewrap } from "../support/bubblewrap.ts";
import { harness, temporaryFolder } from "../support/harness.ts";
import { systemPath } from "./shell.ts";

/** Runs a script, which then waits, until its tail has the line `end`. Gives every tail up to that one. */
async function tailsOf(script: string, { env = {}, direct = false } = {}) {
  const workspace = temporaryFolder({ "run.sh": `${script}\nsleep 60` }).root;
  const { runtime } = await harness([[{ call: "run_command", args: { command: "bash run.sh", direct } }]], {
    workspace,
    env: { PATH: systemPath, LEGATO_HOME: temporaryFolder().root, ...env },
    onApproval: () => true,
  });
  const [stop, tails] = [new AbortController(), [] as string[]];
  for await (const event of runtime.run("Go.", { abortSignal: stop.signal })) {
    if (event.type !== "call.output") continue;
    tails.push(event.tail);
    if (/^end$/m.test(event.tail)) stop.abort();
  }
  return tails;
}

describeBubblewrap("the tail of a running command", () => {
  test("is a few whole lines, however much is printed", async () => {
    const tails = await tailsOf("seq 200000; printf 'end\\nhalf'");
    expect(tails.length).toBeLessThan(20);
    expect(tails.at(-1)).toBe(`${Array.from({ length: 9 }, (_, index) => 199_992 + index).join("\n")}\nend`);
  });

  test("hides a key whose first line is above it, and the first lines of a secret whose last is yet to come", async () => {
    const key = `echo '-----BEGIN PRIVATE KEY-----'; for n in $(seq 30); do echo ${"QUJD".repeat(16)}; done`;
    const script = `${key}; echo '-----END PRIVATE KEY-----'; echo dummy-first-line; echo end`;
    const tails = await tailsOf(script, { env: { MY_TOKEN: "dummy-first-line\ndummy-second-line" } });
    expect(tails.at(-1)).toBe("[secret:private_key]\n[secret:MY_TOKEN]\nend");
  });

  test("hides what a direct command has put in a new hidden file", async () => {
    const tails = await tailsOf("echo API_KEY=dummy-0123456789abcdef > .env; cat .env; echo end", { direct: true });
    expect(tails.at(-1)).toMatch(/^API_KEY=\[secret:.*\]\nend$/);
  });
});
