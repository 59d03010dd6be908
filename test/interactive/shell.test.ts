import { describe, expect, test } from "vitest";
import { describeBubblewrap } from "../support/bubblewrap.ts";
import { noTmux, terminal } from "./tmux.ts";

const KEY = "dummy-key-0123456789";
const run = (command: string) => [{ call: "run_command", args: { command } }];

describe.skipIf(noTmux)("commands in a real terminal", () => {
  test("a command shows its tail while it runs and its end when it fails, Ctrl-O shows all, and Esc stops it", async () => {
    const slow = `echo "key ${KEY}"; printf '\\033]0;x\\007half a li'; sleep 60`;
    const t = await terminal([run("seq 30000; echo 'not ok'; exit 2"), "It fails.", run("sh slow.sh")], {
      files: { "slow.sh": slow },
      env: { MY_TOKEN: KEY },
    });
    await t.send(`legato ${t.model} --mode auto --sandbox none Test it`);
    const failed = await t.see(/exit code 2\n +… Ctrl-O shows more\n(.*\n){6} +│ 30000\n +│ not ok\n/);
    expect(failed).toContain("auto · unconfined");
    await t.idle("It fails");
    await t.keys("C-o");
    await t.see(/│ 29900\n/);
    await t.send("Try the slow one");
    expect(await t.see(/sh slow\.sh · running\n +│ key \[secret:MY_TOKEN\]\n/)).not.toContain("half a li");
    await t.keys("C-o");
    await t.see(/slow\.sh \(still running\)\n +│ key \[secret:MY_TOKEN\]\n/);
    await t.keys("Escape");
    const stopped = await t.idle("■ run_command sh slow.sh · stopped.*Interrupted");
    expect(stopped).not.toMatch(/unknown|dummy-key/);
  });

  test("! runs the user's own command unasked, rules still hold, and the model sees it once", async () => {
    const rules = `rules:
      - { id: keep, command: rm, decision: deny }
      - { id: four-eyes, command: "touch prod", decision: ask, approvers: 2 }`;
    const t = await terminal(["Seen.", "Again."], { files: { "rules.yaml": rules, "a.txt": "from the file\n" } });
    await t.send(`legato ${t.model} --policy rules.yaml`);
    await t.idle();
    await t.send("!cat a.txt; touch made");
    await t.idle("✓ run_command cat a.txt; touch made · exit code 0\\n +│ from the file");
    await t.send("!seq 41 42; sleep 600");
    await t.see(/│ 42\n/);
    await t.keys("Escape");
    await t.idle("sleep 600 · stopped");
    await t.send("!rm a.txt");
    await t.idle("✗ run_command rm a.txt · denied");
    await t.send("!touch prod");
    await t.answer("n");
    await t.idle("touch prod · denied");
    expect([t.has("made"), t.has("prod"), t.provider.requests]).toEqual([true, false, []]);

    await t.send("What now?");
    await t.idle("Seen");
    expect(t.provider.requests[0].text).toMatch(/The user ran: cat a\.txt; touch made.*\nfrom the file[\s\S]*What now/);
    await t.send("And now?");
    await t.idle("Again");
    expect(t.provider.requests[1].raw.match(/from the file/g)).toHaveLength(1);
  });

  test("/jobs lists, reads and stops a job, which outlasts a change of mode and keeps its output for the model", async () => {
    const server = `require("http").createServer().listen(0, "127.0.0.1", function () {
      console.log("ready on http://127.0.0.1:" + this.address().port) })`;
    const t = await terminal([[{ call: "jobs", args: { id: "c1" } }], "Read."], { files: { "server.cjs": server } });
    await t.send(`legato ${t.model} --sandbox none`);
    await t.idle();
    await t.send("!node server.cjs &");
    await t.idle("started job c1");
    await t.send("/mode auto");
    await t.send("/effort high");
    await t.idle("effort is now high");
    await t.eventually(async () => {
      await t.send("/jobs c1");
      expect(await t.idle("● c1")).toMatch(
        /● c1 node server\.cjs · running\n +http:\/\/127\.0\.0\.1:\d+\n +│ ready on/,
      );
    });
    await t.send("Read it");
    await t.idle("Read\\.");
    expect(t.provider.requests[1].text).toMatch(/ready on.*\n\[Still running/);
    await t.send("/jobs stop c1");
    await t.idle("■ c1 node server.cjs · stopped");
    await t.send("/jobs");
    await t.idle("/jobs c1 shows its output\\n");
  });

  describeBubblewrap("in the sandbox", () => {
    test("/jobs gives the address at which the user reaches a server that printed none", async () => {
      const server = `require("http").createServer((_, response) => response.end("hello")).listen(0, "127.0.0.1")`;
      const t = await terminal([], { files: { "server.cjs": server } });
      await t.send(`legato ${t.model}`);
      await t.idle();
      await t.send("!node server.cjs &");
      await t.idle("started job c1");
      await t.eventually(async () => {
        await t.send("/jobs");
        const [, port] = /http:\/\/localhost:(\d+)/.exec(await t.idle("● c1")) ?? [];
        expect(await (await fetch(`http://127.0.0.1:${port}`)).text()).toBe("hello");
      });
    });
  });

  test("jobs outlast a rewind and a fork, even with one id between them, and /new ends them", async () => {
    const job = [{ call: "run_command", args: { command: "echo $$ > first; exec sleep 600", background: true } }];
    const t = await terminal([job, "Started.", "Noted."]);
    await t.send(`legato ${t.model} --mode auto --sandbox none Start it`);
    await t.idle("Started");
    await t.send("/fork");
    await t.idle("Still running: c1");
    await t.send("/rewind");
    await t.answer("1");
    await t.see(/Still running: c1[\s\S]*Still running: c1[\s\S]*─\n› Start it\n/);
    await t.keys("C-c");
    await t.send("!echo $$ > second; exec sleep 601 &");
    await t.idle("sleep 601 · .*started job c1");
    await t.send("/jobs");
    const [name] = /c1@\w+/.exec(await t.idle("● c1 .*601 · running\\n +● c1@\\w+ .*600 · running")) ?? [];
    await t.send(`/jobs stop ${name}`);
    await t.idle("600 · stopped");
    const probe = (file: string) => () => process.kill(Number(t.read(file)), 0);
    await t.eventually(() => expect(probe("first")).toThrow("ESRCH"));
    await t.send("Note it");
    await t.idle("Noted");
    await t.send("/fork");
    await t.idle("Noted.*Still running: c1");
    expect(probe("second")).not.toThrow();
    await t.send("/new");
    await t.eventually(() => expect(probe("second")).toThrow("ESRCH"));
  });
});
