import { expect, test } from "vitest";
import { describeBubblewrap } from "../support/bubblewrap.ts";
import { eventually, markedSleep, shellOn } from "./shell.ts";

describeBubblewrap("processes and limits", () => {
  test.each(["%s &", "(%s & yes) &", "setsid %s &"])(
    "after `%s` the result comes at once, and the child is ended",
    async (form) => {
      const sleep = markedSleep();
      const output = await shellOn().output(`echo ok; ${form.replace("%s", sleep.command)} sleep 0.05`);
      expect([output.slice(0, 3), sleep.count()]).toEqual(["ok\n", 0]);
      expect(output.slice(-200)).toMatch(/were ended\. Set background/);
    },
  );

  test("stdin is closed, and signals are as a shell would leave them", async () => {
    expect(await shellOn().output("cat; grep SigIgn /proc/self/status; ls /proc/self/fd | xargs")).toMatch(
      /^SigIgn:\s+0+\n0 1 2 3\n$/,
    );
  });

  test("a timeout kills a tree that ignores SIGTERM, keeps the output and leaves the workspace untouched", async () => {
    const [shell, sleep] = [shellOn(), markedSleep()];
    const result = await shell.run(`trap '' TERM; touch made; echo started; setsid ${sleep.command} & wait`, {
      timeout_ms: 1000,
    });
    expect(result).toMatchObject({
      outcome: "failed",
      output: expect.stringMatching(/1000 ms.*No file was changed.*\nstarted/),
    });
    expect([sleep.count(), shell.contents()]).toEqual([0, {}]);
  });

  test("a cancelled direct command may clean up, and its outcome is unknown", async () => {
    const [shell, sleep, cancel] = [shellOn(), markedSleep(), new AbortController()];
    const command = `trap 'echo tidied; exit' TERM; touch made; ${sleep.command} & wait`;
    const running = shell.run(command, { direct: true }, { signal: cancel.signal });
    await eventually(sleep.count).toBe(1);
    cancel.abort();
    expect(await running).toMatchObject({ outcome: "unknown", output: expect.stringMatching(/cancelled.*\ntidied/) });
    expect(sleep.count()).toBe(0);
  });

  test("of one long line, the head, the tail and the omitted size are kept", async () => {
    const output = await shellOn().output("printf first; head -c 5M /dev/zero | tr '\\0' x; echo error >&2");
    expect(output.replace(/x{9,}/g, "…")).toBe("first…\n[3 MB of output omitted]\n…error\n");
  });

  test.each([
    [
      "memory",
      { memoryBytes: 100 * 2 ** 20 },
      "for i in 1 2 3; do node -e 'b = Buffer.alloc(4e7, 1); setInterval(() => b, 1e3)' & done; wait",
      /100 MB of memory/,
    ],
    ["processes", { processes: 20 }, "for i in {1..30}; do sleep 600 & done; wait", /more than 20 processes/],
    ["output", { outputBytes: 2 ** 20 }, "yes", /printing more than 1 MB/],
  ])("a command is killed at its limit on %s", async (_, limits, command, why) => {
    const { outcome, output } = await shellOn({}, { limits }).run(command);
    expect([outcome, output.slice(0, 200)]).toEqual(["failed", expect.stringMatching(why)]);
  });

  test("no file grows past its limit", async () => {
    const shell = shellOn({}, { limits: { fileBytes: 2 ** 20 } });
    expect(await shell.output("head -c 3M /dev/zero > /tmp/big; stat -c %s /tmp/big")).toMatch(
      /size limit exceeded.*\n1048576\n$/,
    );
  });

  test.each(["auto", "none"])(
    "jobs are listed, read and stopped by their own session alone (sandbox %s)",
    async (kind) => {
      const [shell, sleep] = [shellOn({}, { kind, limits: { jobs: 2 } }), markedSleep()];
      const jobs = async (args = {}, context = {}) => (await shell.call("jobs", args, context)).output;
      expect(await jobs()).toBe("[No jobs.]");
      const start = async (command, call) => (await shell.run(command, { background: true }, { call })).output;
      expect(await start(`echo one; touch made; ${sleep.command}`, "c7")).toMatch(
        /^Started job c7.*\n.*rollback will not cover/,
      );
      let heard = "";
      await eventually(async () => (heard += await jobs({ id: "c7" }))).toContain("one\n[Still running.]");
      expect(await jobs({ id: "c7" })).toBe("[No new output.]\n[Still running.]");
      for (const stranger of [{ session: "other" }, { principal: { tenant: "other" } }]) {
        expect(await jobs({}, stranger)).toBe("[No jobs.]");
        expect(await jobs({ id: "c7", stop: true }, stranger)).toMatch(/no job c7/);
      }

      await start("exit 4", "c8");
      await eventually(jobs).toMatch(/^c7 echo one.*Still running.*\nc8 exit 4 \[Exit code 4/);
      await start(sleep.command, "c9");
      expect(await start("true", "c10")).toMatch(/already has 2 jobs/);
      await eventually(sleep.count).toBe(2);
      expect(await jobs({ id: "c7", stop: true })).toMatch(/was stopped/);
      await eventually(sleep.count).toBe(1);
      await shell.sandbox.close();
      await eventually(sleep.count).toBe(0);
      expect(shell.has("made")).toBe(true);
    },
  );

  test("a job's spill file is capped, and keeps the latest output", async () => {
    const shell = shellOn();
    await shell.run("seq 1000000", { background: true });
    await eventually(async () => (await shell.call("jobs", {})).output).toContain("Exit code 0");
    const [note, , ...lines] = (await shell.call("jobs", { id: "c1" })).output.split("\n").slice(0, -1);
    expect(note).toBe("[4.6 MB of output omitted]");
    expect(lines.every((line, index) => Number(line) === 1_000_001 - lines.length + index)).toBe(true);
    expect(lines.length).toBeGreaterThan(290_000);
  });
});
