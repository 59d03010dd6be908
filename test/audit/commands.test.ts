import { spawnSync } from "node:child_process";
import { statSync } from "node:fs";
import { expect, test } from "vitest";
import { History } from "../../src/cli/interactive/history.ts";
import { Scratch } from "../../src/workspace/sandbox/scratch.ts";
import { sqliteDatabase } from "../store/harness.ts";
import { scripted, temporaryFolder, write } from "../support/harness.ts";
import { legato } from "./harness.ts";

async function used(replies: string[]) {
  const [folder, home] = [temporaryFolder(), temporaryFolder()];
  const provider = await scripted({ replies });
  const command = (args: string[], typed?: string) => legato(home.root, folder.root, args, typed);
  const json = async (...args: string[]) => JSON.parse((await command([...args, "--json"])).stdout);
  const model = ["-m", "compatible/scripted", "--base-url", provider.url];
  const run = async (...args: string[]): Promise<string> =>
    JSON.parse((await command(["run", ...model, "--json", ...args])).stdout.split("\n")[0]).session;
  return { folder, home, command, json, run };
}

test("verify names the first bad record and exits 1, and reads heads however they were saved", async () => {
  const { folder, home, command, run } = await used([`${write("a.txt", "a\n")}Done.`]);
  const session = await run("--mode", "edit", "Write it.");
  const csv = (await command(["audit", "export", "--heads", "--format", "csv"])).stdout;
  const jsonl = (await command(["audit", "export"])).stdout;
  const utf16 = (text: string) => Buffer.from(`\ufeff${text.replace(/\r?\n/g, "\r\n")}`, "utf16le");
  const resaved = `Heads;;\r\n${csv.slice(1).replaceAll('"', "").replaceAll(",", ";").replace(session, "1.2E+11")};;\r\n`;
  for (const saved of [csv, resaved, utf16(csv.slice(1).replaceAll(",", "\t")), utf16(jsonl)]) {
    folder.put("kept", saved);
    expect(await command(["audit", "verify", "--against", "kept"])).toMatchObject({
      code: 0,
      stdout: expect.stringContaining("1 of them against a kept head"),
    });
  }
  expect((await command(["audit", "verify", "--file", "kept"])).code).toBe(0);

  await sqliteDatabase(home.path("legato.db")).run("UPDATE legato_records SET type = 'x' WHERE seq IN (3, 5)");
  expect(await command(["audit", "verify", session])).toMatchObject({
    code: 1,
    stdout: expect.stringContaining(`Session ${session}: record 3 was altered (and 1 more).`),
  });
  expect(await command(["audit", "export", "--heads"])).toMatchObject({
    code: 1,
    stdout: expect.not.stringContaining("legato-head:"),
  });
});

test("wrong usage is one line and exit 2", async () => {
  const { folder, command } = await used([]);
  folder.put("empty", "");
  for (const [args, said] of [
    ["verify none", "no session none"],
    ["verify --against missing", "cannot be read"],
    ["verify --against .", "cannot be read"],
    ["verify --against empty", "holds no heads"],
    ["verify --file empty", "does not start like"],
    ["export --session none --format csv", "no session none"],
    ["export --since 2026-02-30", "--since must be a day"],
    ["export --since 2026-02-02 --until 2026-02-01", "Swap them"],
    ["erase --reason r", "--session <id> or --user"],
    ["erase --user ada", "--reason"],
    ["erase --user ada --session s", "cannot be used with"],
  ]) {
    const { code, stdout, stderr } = await command(["audit", ...args.split(" ")]);
    expect([code, stdout, stderr.split("\n")], args).toEqual([2, "", [expect.stringContaining(said), ""]]);
  }
});

test("erase asks first, leaves nothing in the state folder, and the other commands carry on", async () => {
  const { home, command, json, run } = await used([`${write("a.txt", "PRIVATE\n")}Done.`, "Hello.", "Again."]);
  const session = await run("--approvals", "park", "PRIVATE prompt");
  const other = await run("Say hello.");
  const scratch = new Scratch({ stateFolder: home.root }, { holds: () => false });
  const machine = /sandbox.(\w+)-/.exec(scratch.newFolder())?.[1];
  await scratch.close();
  home.put(`sandbox/${machine}-${spawnSync("true").pid}-killed/0/upper/a.txt`, "PRIVATE");
  const holding = () =>
    home.list().filter((name) => statSync(home.path(name)).isFile() && home.bytes(name).includes("PRIVATE"));

  const usage = await json("usage");
  const erase = ["audit", "erase", "--session", session, "--reason", "ticket 412"];
  expect((await command([...erase, "--dry-run"])).stdout).toContain("its parked calls will never run");
  expect(await command(erase)).toMatchObject({ code: 2, stderr: expect.stringContaining("Add --yes") });
  expect((await command(erase, "\n")).code).toBe(1);
  expect([holding().length, (await json("approvals")).length]).toEqual([2, 1]);
  expect(await command(erase, "y\n")).toMatchObject({ code: 0, stdout: expect.stringContaining("Erased 1 session") });
  expect(holding()).toEqual([]);

  expect(JSON.stringify(usage)).toMatch(/"inputTokens":[1-9]/);
  expect(await json("usage")).toEqual(usage);
  expect(await json("approvals")).toEqual([]);
  expect(await json("sessions")).toMatchObject([{ session: other }, { session, status: "erased", prompt: "" }]);
  expect(await json("sessions", session)).toMatchObject({ status: "erased", calls: [{ call: "c1" }], problems: [] });
  for (const args of [`resume ${session}`, `rollback ${session}`, `approve ${session} c1`])
    expect(await command(args.split(" "))).toMatchObject({ code: 1, stderr: expect.stringContaining("was erased") });
  expect(await run("-c", "Again.")).toBe(other);
  expect(await json("gc")).toMatchObject({ deleted: [], kept: 2 });
  expect(await json("audit", "verify")).toMatchObject({ ok: true, erased: [{ session, reason: "ticket 412" }] });
  expect((await command(["audit", "erase", "--user", "nobody-at-all", "--reason", "r", "--yes"])).code).toBe(1);
  expect((await json("gc", "--retention", "0s")).deleted).toHaveLength(2);
});

test("erase takes the prompts out of the terminal's history of that workspace too", async () => {
  const { folder, home, command, run } = await used(["Done."]);
  const session = await run("My card is 4111.");
  const [own, other] = [folder.root, "/elsewhere"].map((root) => new History({ LEGATO_HOME: home.root }, root));
  own.add("My card is 4111.");
  other.add("Hello.");
  expect((await command(["audit", "erase", "--session", session, "--reason", "asked", "--yes"])).code).toBe(0);
  expect([own.read(), other.read()]).toEqual([[], ["Hello."]]);
});
