import { execFile } from "node:child_process";
import { randomBytes } from "node:crypto";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { afterAll, beforeAll, expect, it } from "vitest";
import { digest } from "../../src/core/digest.ts";
import { sqliteStore } from "../../src/index.ts";
import { recoveryHarness } from "../recovery/support.ts";
import { describeBubblewrap } from "../support/bubblewrap.ts";
import { CLI } from "../support/cli.ts";
import { temporaryFolder } from "../support/harness.ts";

const DAY_MS = 86_400_000;
const MB = 2 ** 20;

it("gc reports what it has deleted when a later step fails", async () => {
  const cli = await recoveryHarness(["Done."]);
  const session = await cli.complete();
  await cli.sql("CREATE TRIGGER broken BEFORE DELETE ON legato_contents BEGIN SELECT RAISE(ABORT, 'broken'); END");
  const { code, value, stderr } = await cli.json("gc", "--retention", "0");
  expect([code, value]).toMatchObject([2, { deleted: [session], kept: 0, error: { code: "store-damaged" } }]);
  expect(value.freedBytes).toBe(0);
  expect(stderr).toContain(`gc stopped after deleting ${session}`);
});

describeBubblewrap("on a full disk", () => {
  let seed: string;
  afterAll(() => rmSync(seed, { recursive: true }));

  // Their records alternate, so that the pages to be freed lie all over the file.
  beforeAll(async () => {
    seed = mkdtempSync(join(tmpdir(), "legato-test-"));
    const store = sqliteStore(join(seed, "legato.db"));
    const times = { old: Date.now() - 90 * DAY_MS, recent: Date.now() };
    const writers = [];
    for (const [session, time] of Object.entries(times)) {
      await store.createSession({ tenant: "default", session }, null, time);
      writers.push({ time, lease: await store.acquire({ tenant: "default", session }) });
    }
    const record = (time: number, index: number) => {
      const bytes = randomBytes(index % 50 === 0 ? 100_000 : 1500);
      const content = { text: randomBytes(200).toString("hex") };
      return {
        type: "notice",
        time,
        actor: "legato",
        facts: { kind: "resumed" },
        content,
        blobs: new Map([[digest(bytes), bytes]]),
      };
    };
    for (let seq = 0; seq < 800; seq += 100) {
      for (const { time, lease } of writers) {
        await store.append(
          lease,
          seq,
          Array.from({ length: 100 }, (_, index) => record(time, index)),
        );
      }
    }
    await store.close();
  });

  /** Runs the command on a copy of the store, in a file system with only so much room left. */
  async function withRoom(roomKb: number, args: string) {
    const out = temporaryFolder();
    const script = `cp ${seed}/legato.db /mnt; free() { df -k --output=avail /mnt | tail -1; }
      head -c $(( ($(free) - ${roomKb}) * 1024 )) /dev/zero > /mnt/filler
      "$0" "$1" ${args} --json > stdout 2> stderr; echo $? $(free); cp /mnt/legato.db* .`;
    const mounts = ["--dev-bind", "/", "/", "--size", String(32 * MB), "--tmpfs", "/mnt"];
    const env = { PATH: process.env.PATH, HOME: out.root, LEGATO_HOME: "/mnt" };
    const command = [...mounts, "sh", "-c", script, process.execPath, CLI];
    const { stdout } = await promisify(execFile)("bwrap", command, { cwd: out.root, env });
    const [code, freeKb] = stdout.trim().split(/\s+/).map(Number);
    const store = sqliteStore(out.path("legato.db"));
    try {
      const sessions = (await store.listSessions({ tenant: "default" })).map(({ session }) => session).sort();
      const { damage } = await store.inspect({ tenant: "default", session: "recent" });
      expect([damage, (await store.read({ tenant: "default", session: "recent" })).length]).toEqual([undefined, 800]);
      return { code, freeMb: freeKb / 1024, sessions, stdout: out.read("stdout"), stderr: out.read("stderr") };
    } finally {
      await store.close();
    }
  }

  it("gc frees a session that is far larger than the room left", async () => {
    const { code, freeMb, sessions, stdout, stderr } = await withRoom(160, "gc");
    expect([code, sessions], stderr).toEqual([0, ["recent"]]);
    const { deleted, freedBytes } = JSON.parse(stdout);
    expect(deleted).toEqual(["old"]);
    expect(freedBytes).toBeGreaterThan(3 * MB);
    expect(freeMb).toBeGreaterThan(freedBytes / MB);
  });

  it("gc deletes nothing if it has no room at all, and names the cause", async () => {
    const { code, sessions, stdout, stderr } = await withRoom(40, "gc");
    expect([code, sessions]).toEqual([2, ["old", "recent"]]);
    expect(stdout + stderr).toMatch(/Free some space/);
  });

  it("an erasure frees its content, and says what it had no room for", async () => {
    const { code, freeMb, stdout, stderr } = await withRoom(160, "audit erase --session old --reason test --yes");
    expect(stdout + stderr).toMatch(/erasure is recorded, and its content is deleted, but traces may stay/);
    expect(code).toBe(2);
    expect(freeMb).toBeGreaterThan(2.5);
  });
});
