import { renameSync, rmSync, utimesSync } from "node:fs";
import { describe, expect, it } from "vitest";
import { replay } from "../../src/replay/index.ts";
import { recordingOf } from "../../src/replay/recording.ts";
import { wireRuntime } from "../../src/runtime.ts";
import { realDisk } from "../../src/workspace/disk.ts";
import { describeBubblewrap } from "../support/bubblewrap.ts";
import { edit, finished, harness, untilHangUp, write } from "../support/harness.ts";
import { recoveryHarness, treeOf } from "./support.ts";

const [OLD, NEW] = ["first line\nold value\nlast line\n", "first line\nnew value\nlast line\n"];
const files = { "a.txt": OLD, "gone.txt": "gone\n", "from.txt": "moved\n" };
const work = [
  edit("a.txt", "old", "new"),
  write("made/b.txt", "made\n"),
  '<act:delete_file path="gone.txt"/>\n<act:move_file source="from.txt" destination="to.txt"/>\n',
  // Its result needs a second request, so all before it are acknowledged.
  '<act:list_dir path="."/>\n',
].join("");
const session = "cut";

/** A runtime whose disk can refuse to flush, which leaves the journal as a crash just before the flush would. */
async function machine(reply = work, setup: Parameters<typeof harness>[1] = {}, dryRun = false) {
  const h = await harness([reply, "Done.", "Done.", "Done."], { files, flow: "text", ...setup });
  const state = { dies: !dryRun, bootedAt: 0, flushed: [] as string[] };
  const fsync = async (path: string) => {
    if (state.dies) throw new Error("The power went.");
    state.flushed.push(path);
  };
  // A new process each time, which remembers nothing of what the last one wrote.
  const runtime = () => wireRuntime(h.options, { disk: { ...realDisk(), fsync, bootedAt: () => state.bootedAt } });
  const dying = async (action: () => Promise<unknown>) => {
    state.dies = true;
    await expect(action()).rejects.toThrow("The power went.");
    state.dies = false;
  };
  const before = treeOf(h.root);
  const start = () => runtime().run("Do it.", { session, dryRun }).result;
  await (dryRun ? start() : dying(start));
  const restart = () => Object.assign(state, { bootedAt: Date.now() + 1000 });
  return { ...h, runtime, state, dying, restart, before, after: treeOf(h.root), tree: () => treeOf(h.root) };
}
type Machine = Awaited<ReturnType<typeof machine>>;

const damage: Record<string, (m: Machine) => void> = {
  emptied: (m) => m.put("a.txt", ""),
  truncated: (m) => m.put("a.txt", NEW.slice(0, 14)),
  "filled with zeros": (m) => m.put("a.txt", NEW.slice(0, 5).padEnd(NEW.length, "\0")),
  reverted: (m) => m.put("a.txt", OLD),
  missing: (m) => rmSync(m.path("a.txt")),
  "lost with its new folder": (m) => rmSync(m.path("made"), { recursive: true }),
  "back after its deletion": (m) => m.put("gone.txt", "gone\n"),
  "back under its old name": (m) => renameSync(m.path("to.txt"), m.path("from.txt")),
};

describe.each(Object.entries(damage))("an unflushed file that is %s", (_name, strike) => {
  it("is repaired by a resume, which says so and still replays", async () => {
    const m = await machine();
    strike(m);
    const { status, events } = await finished(m.runtime().resume(session));
    expect([status, m.tree()]).toEqual(["done", m.after]);
    expect(events).toContainEqual({ type: "notice", kind: "repair", message: expect.stringContaining("Repaired") });
    expect(await replay(await recordingOf(m.store, { tenant: "default", session }))).toMatchObject({ status: "same" });
  });

  it("is repaired by a new run after a restart", async () => {
    const m = await machine();
    strike(m);
    m.restart();
    await m.runtime().run("Go on.", { session }).result;
    expect(m.tree()).toEqual(m.after);
    expect(m.told(2)).toContain("Repaired from the journal");
  });

  it("is no conflict for a rollback, and taking that back gives what was acknowledged", async () => {
    const m = await machine();
    strike(m);
    const damaged = m.tree();
    const { status, previewId } = await m.runtime().rollback(session, { dryRun: true });
    expect([status, m.tree()]).toEqual(["preview", damaged]);
    expect((await m.runtime().rollback(session, { previewId })).status).toBe("done");
    expect(m.tree()).toEqual(m.before);
    await m.runtime().rollback(session, { undo: true });
    expect(m.tree()).toEqual(m.after);
  });
});

describe("a user's later edit", () => {
  it.each([`${NEW}more\n`, "mine\n", "first line\nnew value\n", NEW.trimEnd()])("to %j stays", async (text) => {
    const m = await machine();
    m.put("a.txt", text);
    m.restart();
    expect((await m.runtime().rollback(session)).conflicts).toEqual(["a.txt"]);
    await m.runtime().resume(session).result;
    expect(m.read("a.txt")).toBe(text);
  });

  it("may empty a file once its run has ended, which flushes what the dead process wrote", async () => {
    const m = await machine();
    await m.runtime().resume(session).result;
    expect(m.state.flushed).toEqual(expect.arrayContaining([m.path("a.txt"), m.path("made"), m.root]));
    m.put("a.txt", "");
    m.restart();
    await m.runtime().resume(session).result;
    await m.runtime().run("Go on.", { session }).result;
    expect((await m.runtime().rollback(session)).status).toBe("conflict");
    expect(m.read("a.txt")).toBe("");
  });

  it.each([
    ["a resume", (m: Machine) => m.runtime().resume(session)],
    ["a new prompt", (m: Machine) => m.runtime().run("Go on.", { session })],
  ])("may put the old version back, restart the machine, and go on with %s", async (_name, goOn) => {
    const m = await machine();
    m.put("a.txt", OLD);
    const inAMinute = new Date(Date.now() + 60_000);
    utimesSync(m.path("a.txt"), inAMinute, inAMinute);
    m.state.bootedAt = Date.now() + 120_000;
    const { events } = await finished(goOn(m));
    expect(m.read("a.txt")).toBe(OLD);
    expect(events).toContainEqual({ type: "notice", kind: "repair", message: expect.stringMatching(/left.*a\.txt/) });
  });

  it("may put the old version back before a new prompt, and the model is told", async () => {
    const m = await machine();
    m.put("a.txt", OLD);
    await m.runtime().run("Try another way.", { session }).result;
    expect(m.read("a.txt")).toBe(OLD);
    expect(m.told(2)).toMatch(/left as they are.*a\.txt/);
  });
});

describe("a power cut", () => {
  it("does not spoil a rollback that it interrupts", async () => {
    const m = await machine();
    await m.runtime().resume(session).result;
    await m.dying(() => m.runtime().rollback(session));
    m.put("a.txt", "");
    expect((await m.runtime().rollback(session)).status).toBe("done");
    expect(m.tree()).toEqual(m.before);
  });

  it("does not spoil a review that it interrupts", async () => {
    const m = await machine(work, {}, true);
    await m.dying(() => m.runtime().review(session));
    const accepted = m.tree();
    m.put("a.txt", "");
    m.put("made/b.txt", "\0\0\0\0\0");
    expect((await m.runtime().review(session)).status).toBe("done");
    expect([m.read("a.txt"), m.tree()]).toEqual([NEW, accepted]);
  });

  it("after a real kill loses neither version", async () => {
    const cli = await recoveryHarness([[edit("a.txt", "old", "new"), write("b.txt", "b\n"), untilHangUp], "Done."], {
      files,
    });
    const id = await cli.crash("after", "b.txt");
    for (const path of ["a.txt", "b.txt"]) cli.put(path, "");
    const resumed = await cli.json("resume", id);
    expect([resumed.value.status, cli.read("a.txt"), cli.read("b.txt")]).toEqual(["done", NEW, "b\n"]);
    expect((await cli.json("rollback", id)).code).toBe(0);
    expect([cli.read("a.txt"), cli.has("b.txt"), cli.temporaryFiles()]).toEqual([OLD, false, []]);
  });
});

describeBubblewrap("a power cut after a command", () => {
  it("does not lose the changes that had landed", async () => {
    const command = "<act:run_command>\nsed -i s/old/new/ a.txt; rm gone.txt\n</act:run_command>\n";
    const m = await machine(command, { policy: { mode: "auto" } });
    m.put("a.txt", "");
    m.put("gone.txt", "gone\n");
    await m.runtime().resume(session).result;
    expect([m.read("a.txt"), m.has("gone.txt")]).toEqual([NEW, false]);
  });
});
