import { expect, test } from "vitest";
import { eventually } from "../server/support.ts";
import { cliHarness } from "../support/cli.ts";
import { append, untilHangUp } from "../support/harness.ts";
import { describePostgres } from "../support/postgres.ts";
import { byAgent, task } from "./support.ts";

test("a kill while two children work repeats nothing on resume, and one rollback undoes them all", async () => {
  let waiting = 0;
  const stall =
    (...pieces) =>
    () =>
      ++waiting <= 2 ? [...pieces, untilHangUp] : "Found it.";
  const h = await cliHarness(
    byAgent({
      root: [[task("ALPHA", true)], "All done."],
      ALPHA: [[append("log.md", "alpha\n"), task("BETA", true)], "Did mine."],
      BETA: [
        [append("log.md", "beta\n"), { call: "list_dir", args: {} }],
        stall(append("log.md", "more\n"), "So"),
        "Did mine.",
      ],
    }),
    { files: { "log.md": "start\n" } },
  );
  const running = h.start(["run", ...h.model, "--mode", "edit", "--json", "Go."]);
  await eventually(() => expect(h.read("log.md")).toContain("more"));
  running.child.kill("SIGKILL");
  await running.exited;
  const { session } = running.events()[0];
  expect((await h.legato(["sessions", "--json"])).stdout).not.toContain("~");

  const resumed = await h.legato(["resume", session]);
  expect([resumed.code, h.read("log.md")]).toEqual([0, "start\nalpha\nbeta\nmore\n"]);
  expect((await h.legato(["show"])).stdout).toContain(`${session}~c1`);
  expect((await h.legato(["blame", "log.md:3"])).stdout).toContain(`${session}~c1~c2`);
  h.home.put("strict.yaml", "rules: [{ id: no, tool: append_file, decision: deny }]");
  const { different } = (await h.legato(["replay", session, "--policy", h.home.path("strict.yaml"), "--json"])).last();
  expect(different.map(({ call }) => call)).toEqual(["c1~c1", "c1~c2~c1", "c1~c2~c3"]);
  expect((await h.legato(["audit", "export", "--session", session])).stdout).toContain(`"${session}~c1~c2"`);
  expect((await h.legato(["rollback", session])).code).toBe(0);
  expect(h.read("log.md")).toBe("start\n");
});

test("a kill while two children read side by side asks neither again for what it had said", async () => {
  const stalled = new Set();
  const look = (name) => [
    [{ call: "list_dir", args: {} }],
    () => (stalled.has(name) ? `${name} found it.` : stalled.add(name) && [untilHangUp]),
    `${name} found it.`,
  ];
  const h = await cliHarness(
    byAgent({ root: [[task("ALPHA"), task("BETA")], "Done."], ALPHA: look("ALPHA"), BETA: look("BETA") }),
  );
  const running = h.start(["run", ...h.model, "--json", "Go."]);
  await eventually(() => expect(stalled.size).toBe(2));
  running.child.kill("SIGKILL");
  await running.exited;
  const { session } = running.events()[0];
  expect((await h.legato(["resume", session])).code).toBe(0);
  expect(h.provider.requests.at(-1).raw).toMatch(/ALPHA found it.*BETA found it/);
  for (const child of ["c1", "c2"])
    expect((await h.legato(["sessions", `${session}~${child}`, "--json"])).last().calls).toHaveLength(1);
});

test("a rollback straight after a kill finds a child's changes, and erasing or deleting a session takes its tree", async () => {
  const h = await cliHarness(
    byAgent({ root: [[task("ALPHA", true)]], ALPHA: [[append("a.md", "a\n"), "So", untilHangUp]] }),
  );
  const running = h.start(["run", ...h.model, "--mode", "edit", "--json", "Go."]);
  await eventually(() => expect(h.has("a.md")).toBe(true));
  running.child.kill("SIGKILL");
  await running.exited;
  const { session } = running.events()[0];
  expect([(await h.legato(["rollback", session])).code, h.has("a.md")]).toEqual([0, false]);

  const fork = (await h.legato(["fork", session])).stdout.trim();
  const { stdout: erased } = await h.legato([
    "audit",
    "erase",
    "--session",
    session,
    "--yes",
    "--reason",
    "asked",
    "--json",
  ]);
  for (const other of [fork, `${session}~c1`]) expect(erased).toContain(`"${other}"`);
  expect((await h.legato(["gc", "--retention", "0", "--json"])).last().deleted).toHaveLength(3);
});

describePostgres("on PostgreSQL", (server) => {
  test("a tree is listed as one session, forked, and rolled back", async () => {
    const database = ["--database-url", await server().createDatabase()];
    const h = await cliHarness(
      byAgent({ root: [[task("ALPHA", true)], "Done."], ALPHA: [`${append("a.md", "a\n")}Did it.`] }),
    );
    const { session } = (await h.run(database)).last();
    expect((await h.legato(["fork", session, "--as", "branch", ...database])).code).toBe(0);
    const listed = (await h.legato(["sessions", "--json", ...database])).events().flat();
    expect(listed.map((one) => one.session)).toEqual(["branch", session]);
    expect([h.has("a.md"), (await h.legato(["rollback", "branch", ...database])).code, h.has("a.md")]).toEqual([
      true,
      0,
      false,
    ]);
  });
});
