import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { untilHangUp } from "../support/harness.ts";
import { noTmux, terminal } from "./tmux.ts";

type Terminal = Awaited<ReturnType<typeof terminal>>;

/** A tool pack that notes its process, and crashes it on a signal. */
const PACK = `import { writeFileSync } from "node:fs";
writeFileSync("pid", String(process.pid));
console.log("from the pack");
process.on("SIGUSR2", () => { throw new Error("a crash"); });
export default [];`;

async function running() {
  const t = await terminal(() => ["Working on it.", untilHangUp], { files: { "pack.mjs": PACK } });
  await t.tmux("pipe-pane", `cat > ${t.home.path("raw")}`);
  await t.send(`stty -g > before; legato ${t.model} --tools ./pack.mjs Work`);
  await t.see("Working on it.");
  return { ...t, pid: Number(t.read("pid")) };
}

async function expectRestored(t: Terminal) {
  await t.send("stty -g > after; echo checked $?");
  await t.see("checked 0");
  expect(t.read("after")).toBe(t.read("before"));
  expect([await t.format("cursor_flag"), await t.format("wrap_flag")]).toEqual(["1", "1"]);
  const raw = readFileSync(t.home.path("raw"), "utf8");
  for (const [on, off] of [
    ["[?2004h", "[?2004l"],
    ["[>1u", "[<u"],
    ["[>4;1m", "[>4;0m"],
  ])
    expect(raw.lastIndexOf(off)).toBeGreaterThan(raw.lastIndexOf(on));
  expect(await t.text()).not.toContain("Type to steer");
}

describe.skipIf(noTmux)("the terminal is handed back as it was", () => {
  test.for([
    ["SIGTERM", "Interrupted.*exit 143"],
    ["SIGHUP", "Interrupted.*exit 129"],
    ["SIGUSR2", "a crash.*exit 1"],
  ])("after %s in the middle of a run", async ([signal, ending]) => {
    const t = await running();
    process.kill(t.pid, signal);
    expect(await t.see(new RegExp(ending, "s"))).toContain("\n  from the pack\n");
    await expectRestored(t);
  });

  test("while Ctrl-Z has it stopped, and after Ctrl-C twice", async () => {
    const t = await running();
    await t.keys("C-z");
    await t.see("Stopped");
    await expectRestored(t);
    await t.send("clear; fg; echo back $?");
    await t.see("Type to steer");
    await t.keys("C-c");
    await t.idle("Interrupted");
    await t.see("Ctrl-C again leaves");
    await t.keys("C-c");
    await t.see("back 0");
    await expectRestored(t);
  });
});
