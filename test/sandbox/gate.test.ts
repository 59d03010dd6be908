import { execFileSync } from "node:child_process";
import fs from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { describeBubblewrap } from "../support/bubblewrap.ts";
import { cliHarness } from "../support/cli.ts";
import { harness } from "../support/harness.ts";
import { contentsOf, tempFolder } from "../workspace/folders.ts";
import { eventually, MARKER, markedSleep, systemPath } from "./shell.ts";

const command = (text: string, attributes = "") => `<act:run_command${attributes}>\n${text}\n</act:run_command>\n`;

/** The real runtime in `auto` mode, where a confined command needs no approval. */
async function auto(replies: string[], files = {}, PATH = systemPath) {
  const home = tempFolder({ ".gitconfig": "[user]\nname = Test User\nemail = user@example.com\n" });
  const env = { PATH, HOME: home, LEGATO_HOME: join(home, "state") };
  const h = await harness([...replies, "Done."], { files, env, flow: "text", policy: { mode: "auto" } });
  onTestFinished(() => h.runtime.close());
  return h;
}

describeBubblewrap("commands through the gate", () => {
  test("rollback undoes a command that edits, creates, deletes and renames", async () => {
    const files = { "a.txt": "a\n", "b.txt": "b\n", "src/deep/c.txt": "c\n" };
    const h = await auto(
      [command("echo more >> a.txt; rm b.txt; mv src lib; mkdir new; ln -s ../a.txt new/link")],
      files,
    );
    const before = contentsOf(h.root);
    const { session, outcomes } = await h.run();
    expect(outcomes).toEqual(["ok"]);
    expect(h.list()).toEqual(["a.txt", "lib", "lib/deep", "lib/deep/c.txt", "new", "new/link"]);
    expect(await h.runtime.rollback(session)).toMatchObject({ status: "done", notUndone: [] });
    expect(contentsOf(h.root)).toEqual(before);
  });

  test("in a dry run, a command can rename a folder that is only staged", async () => {
    const h = await auto([command("mkdir new; touch new/a"), command(`node -e 'fs.renameSync("new", "newer")'`)]);
    const { staged } = await h.run("Go.", { dryRun: true });
    expect([staged.files, h.list()]).toEqual([["newer/a"], []]);
  });

  test("npm install of a local package and git commit work", async () => {
    const files = {
      "package.json": "{}",
      "greet/package.json": '{ "name": "greet", "version": "1.0.0" }',
      "greet/index.js": "",
    };
    const replies = [
      command("npm install --no-audit ./greet"),
      command("git init -q && git add -A && git commit -qm first"),
    ];
    const h = await auto(replies, files);
    expect((await h.run()).outcomes).toEqual(["ok", "ok"]);
    expect(h.has("node_modules/greet/index.js")).toBe(true);
    const git = (...args: string[]) => execFileSync("git", args, { cwd: h.root, env: { PATH: systemPath } }).toString();
    expect([git("log", "--format=%an %s"), git("status", "--short")]).toEqual(["Test User first\n", ""]);
  });

  test("a stray child ends with its command, and a job with the runtime", async () => {
    const [stray, job] = [markedSleep(), markedSleep()];
    const h = await auto([
      command(`${stray.command} & echo ok`),
      command(job.command, ' background="true"'),
      "<act:jobs/>\n",
    ]);
    await h.run();
    expect(h.told(1)).toMatch(/ok\n.*were ended/);
    expect(stray.count()).toBe(0);
    expect(h.told(3)).toMatch(/c2 sleep .*Still running/);
    await h.runtime.close();
    expect(job.count()).toBe(0);
  });

  test("a timeout leaves the workspace untouched, and the model gets the output so far", async () => {
    const h = await auto([command("touch made; echo $((6 * 7))nd; sleep 600", ' timeout_ms="1000"')]);
    expect((await h.run()).outcomes).toEqual(["failed"]);
    expect(h.told(1)).toMatch(/1000 ms[\s\S]*42nd/);
    expect(h.list()).toEqual([]);
  });

  test("of 200 MB the model reads the start, the error at the end, and can page the rest", async () => {
    const h = await auto([
      command("echo $((6 * 7))nd; yes | head -c 200M; echo $((6 * 8))th >&2"),
      '<act:read_artifact id="c1" offset="1048000" limit="900"/>\n',
    ]);
    await h.run();
    expect(h.told(1)).toMatch(/42nd[\s\S]*48th/);
    expect(h.told(1).length).toBeLessThan(40_000);
    expect(h.told(2)).toContain("198 MB of output omitted");
  });

  test("with a broken launcher nothing runs unasked, and the reason is the diagnosis", async () => {
    const bin = tempFolder();
    fs.writeFileSync(join(bin, "bwrap"), "#!/bin/sh\necho broken >&2; exit 1\n", { mode: 0o755 });
    const h = await auto([command("touch made")], {}, `${bin}:${systemPath}`);
    expect(await h.run()).toMatchObject({ status: "needs-approval", outcomes: ["denied"] });
    expect(JSON.stringify(h.provider.requests.map(({ text }) => text))).toMatch(
      /failed at start-up \(broken\).*--sandbox none/,
    );
    expect(h.list()).toEqual([]);
  });

  test("the default policy keeps .env files from the shell, but not their examples", async () => {
    const files = { ".env": MARKER, "sub/.env": MARKER, ".env.example": "example-text" };
    const h = await auto(
      [
        command(
          `node -e 'for (const f of fs.readdirSync(".", { recursive: true })) try { console.log(fs.readFileSync(f, "utf8")) } catch {}'`,
        ),
      ],
      files,
    );
    const { events, outcomes } = await h.run();
    expect([outcomes, h.told(1)]).toEqual([["ok"], expect.stringContaining("example-text")]);
    expect(h.told(1) + JSON.stringify(events)).not.toContain(MARKER);
  });

  test("kill -9 ends the command and leaves the workspace untouched, and the next start sweeps up", async () => {
    const sleep = markedSleep();
    const cli = await cliHarness([command(`rm a.txt; touch made; ${sleep.command}`), command("true"), "Done."], {
      files: { "a.txt": "a" },
    });
    const args = ["run", ...cli.model, "--json", "--flow", "text", "--mode", "auto", "Do the task."];
    const { child, exited } = cli.start(args);
    await eventually(sleep.count).toBe(1);
    child.kill("SIGKILL");
    await exited;
    await eventually(sleep.count).toBe(0);
    expect(contentsOf(cli.root)).toEqual({ "a.txt": "a" });
    expect(fs.readdirSync(cli.home.path("sandbox"))).toHaveLength(1);
    expect((await cli.legato(args)).outcomes()).toEqual(["ok"]);
    expect(fs.readdirSync(cli.home.path("sandbox"))).toEqual([]);
  });
});
