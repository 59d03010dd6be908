import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { isDead, thisProcess } from "../../src/store/holder.ts";

const self = thisProcess();
const gone = { ...self, pid: spawnSync(process.execPath, ["-e", ""], { env: {} }).pid };

describe("a holder", () => {
  it("is dead once its process has gone", () => {
    expect(isDead(self, self)).toBe(false);
    expect(isDead(gone, self)).toBe(true);
  });

  it("is not judged from another host or pid namespace", () => {
    expect(isDead({ ...gone, host: "elsewhere" }, self)).toBe(false);
    expect(isDead({ ...gone, namespaces: "pid:[1]" }, self)).toBe(false);
  });

  it("is dead after a reboot, but only if it is known to be the same machine", () => {
    const observer = { ...self, machine: "m1", boot: "second" };
    expect(isDead({ ...observer, boot: "first" }, observer)).toBe(true);
    expect(isDead({ ...observer, boot: "first", machine: "m2" }, observer)).toBe(false);
    const nameless = { ...observer, machine: undefined };
    expect(isDead({ ...nameless, boot: "first" }, nameless)).toBe(false);
  });
});

describe.runIf(process.platform === "linux")("a holder on Linux", () => {
  it("is dead if its pid now belongs to a later process", () => {
    expect(isDead({ ...self, started: "0" }, self)).toBe(true);
  });

  it("is dead while it is a zombie", async () => {
    // The shell becomes a sleep, which never collects the child.
    const parent = spawn("sh", ["-c", "sleep 600 & echo $!; exec sleep 600"], { env: { PATH: process.env.PATH } });
    onTestFinished(() => void parent.kill("SIGKILL"));
    const pid = Number(String((await once(parent.stdout, "data"))[0]));
    const stat = (of = pid) => readFileSync(`/proc/${of}/stat`, "utf8").split(" ");
    await vi.waitUntil(() => stat(parent.pid)[1] === "(sleep)", 30_000);
    const holder = { ...self, pid, started: stat()[21] };
    const deadBefore = isDead(holder, self);
    process.kill(pid, "SIGKILL");
    await vi.waitUntil(() => stat()[2] === "Z", 30_000);
    expect([deadBefore, isDead(holder, self)]).toEqual([false, true]);
  });
});
