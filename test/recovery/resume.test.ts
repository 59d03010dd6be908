import { describe, expect, it } from "vitest";
import { extendsRequest } from "../../src/testing/index.ts";
import { append, untilHangUp, write } from "../support/harness.ts";
import { atOnce, eventually, recoveryHarness, tripwire } from "./support.ts";

const files = { "a.txt": "a\n", "b.txt": "b\n", "c.txt": "c\n" };
const threeAppends = atOnce(`${append("a.txt", "1\n")}${append("b.txt", "2\n")}${append("c.txt", "3\n")}Next`);
const stillStreaming = { ...threeAppends, pieces: [...threeAppends.pieces, untilHangUp] };

describe("resume after SIGKILL", () => {
  it.each([
    ["before", "chat"],
    ["after", "anthropic"],
  ] as const)("reconciles a file call killed %s it landed, then runs the queued one (%s)", async (when, format) => {
    const cli = await recoveryHarness([stillStreaming, "Done."], { files, format });
    const session = await cli.crash(when, "b.txt");
    expect(Object.keys(files).map(cli.read)).toEqual(["a\n1\n", when === "after" ? "b\n2\n" : "b\n", "c\n"]);
    expect(cli.temporaryFiles()).toHaveLength(when === "before" ? 2 : 1);

    const resumed = await cli.json("resume", session);
    expect(resumed.value).toMatchObject({ status: "done", text: "Done." });
    // The three shared a commit, so none had settled.
    expect(resumed.outcomes()).toEqual(["ok", "ok", "ok"]);
    expect(Object.keys(files).map(cli.read)).toEqual(["a\n1\n", "b\n2\n", "c\n3\n"]);
    expect(cli.list()).toEqual(Object.keys(files));

    const [first, second] = cli.provider.requests;
    expect(cli.told(1).match(/^c\d.*/gm)).toEqual(["a", "b", "c"].map((f, n) => `c${n + 1} append_file ${f}.txt: ok`));
    expect(second.raw).toContain(JSON.stringify(append("c.txt", "3\n").trim()).slice(1, -1));
    expect(extendsRequest(first, second)).toBe(true);
  });

  it("calls a write unknown, and keeps the user's text, if the file changed after the crash", async () => {
    const cli = await recoveryHarness([stillStreaming, "I could not tell."], { files });
    const session = await cli.crash("after", "b.txt");
    cli.put("b.txt", "mine\n");
    expect((await cli.json("resume", session)).outcomes()).toEqual(["ok", "unknown", "skipped"]);
    expect([cli.read("b.txt"), cli.read("c.txt")]).toEqual(["mine\n", "c\n"]);
    expect(cli.told(1)).toContain("b.txt has changed since");
  });

  it("finishes a move of a folder that was killed halfway", async () => {
    const move = '<act:move_file source="old" destination="new"/>\nMoved.';
    const cli = await recoveryHarness([move, "Moved."], {
      files: { "old/1": "one", "old/2": "two", "old/3": "three" },
    });
    const session = await cli.crash("after", "2");
    expect(cli.has("new/3")).toBe(false);
    expect((await cli.json("resume", session)).outcomes()).toEqual(["ok"]);
    expect(cli.list()).toEqual(["new", "new/1", "new/2", "new/3"]);
    expect(["new/1", "new/2", "new/3"].map(cli.read)).toEqual(["one", "two", "three"]);
  });

  it("survives a second kill during the resume, and does nothing more once done", async () => {
    const cli = await recoveryHarness([stillStreaming, "Done."], { files });
    const session = await cli.crash("before", "b.txt");
    const again = await cli.legato(["resume", session], { env: tripwire("SIGKILL", "after", "b.txt") });
    expect([again.code, cli.read("c.txt")]).toEqual([null, "c\n"]);
    expect((await cli.json("resume", session)).code).toBe(0);
    expect((await cli.json("resume", session)).value).toMatchObject({ status: "done", text: "Done." });
    expect(Object.keys(files).map(cli.read)).toEqual(["a\n1\n", "b\n2\n", "c\n3\n"]);
    expect(cli.provider.requests).toHaveLength(2);
  });

  it("reuses the session's model, flow, mode, limits and folder, unless given new ones", async () => {
    const replies = [[write("a.txt", "1\n"), "Next", untilHangUp], write("b.txt", "2\n"), "Done."];
    const cli = await recoveryHarness(replies, { format: "anthropic" });
    const flags = ["--flow", "text", "--max-output-tokens", "777", "--max-rounds", "2"];
    const session = await cli.crash("after", "a.txt", flags);
    const elsewhere = { cwd: "/" };
    expect((await cli.legato(["resume", session], elsewhere)).code).toBe(4);
    expect(cli.read("b.txt")).toBe("2\n");
    expect(cli.provider.requests[1]).toMatchObject({ format: "anthropic", tools: [], body: { max_tokens: 777 } });

    const raised = await cli.legato(["resume", session, "--max-rounds", "3"], elsewhere);
    expect(raised).toMatchObject({ code: 0, stdout: "Done.\n" });
  });

  it("skips the waiting calls when a crashed session gets a new prompt", async () => {
    const cli = await recoveryHarness([stillStreaming, "Stopped."], { files });
    const session = await cli.crash("before", "b.txt");
    const result = await cli.run(["--session", session], "Leave the rest.");
    expect(result.last()).toMatchObject({ status: "done" });
    expect(Object.keys(files).map(cli.read)).toEqual(["a\n1\n", "b\n", "c\n"]);
    expect(cli.list()).toEqual(Object.keys(files));
    expect(cli.told(1)).toMatch(/c1 .*: ok\nc2 .*: skipped.*new message.*\nc3 .*: skipped.*Leave the rest/s);
    expect(result.events()[0]).toMatchObject({ type: "run.started", session });
  });

  it("starts again from the prompt if the kill came before any of the response", async () => {
    const cli = await recoveryHarness([[untilHangUp], `${write("a.txt", "1\n")}Done.`]);
    const { child, exited } = cli.startRun();
    await eventually(() => cli.provider.requests.length === 1);
    child.kill("SIGKILL");
    await exited;
    const [{ session, status }] = (await cli.json("sessions")).value;
    expect(status).toBe("unfinished");
    expect((await cli.json("resume", session)).code).toBe(0);
    expect(cli.provider.requests[1].raw).toBe(cli.provider.requests[0].raw);
    expect(cli.read("a.txt")).toBe("1\n");
  });
});
