import { execFileSync, spawnSync } from "node:child_process";
import { describe, expect, it } from "vitest";
import { wireRuntime } from "../../src/runtime.ts";
import { realDisk } from "../../src/workspace/disk.ts";
import { recoveryHarness } from "../recovery/support.ts";
import { describeBubblewrap } from "../support/bubblewrap.ts";
import { append, edit, harness, write } from "../support/harness.ts";
import { describeMissing } from "../support/postgres.ts";

const env = { PATH: process.env.PATH };
const hasTools = spawnSync("sh", ["-c", "command -v setfacl && command -v setfattr"], { env }).status === 0;
const isRoot = process.getuid?.() === 0;
const call = (tool: string, source: string, destination: string) =>
  `<act:${tool} source="${source}" destination="${destination}" overwrite="true"/>\n`;
const remove = (path: string) => `<act:delete_file path="${path}"/>\n`;
const command = (text: string) => `<act:run_command>\n${text}\n</act:run_command>\n`;

/** The ACL makes the mode's group bits `rw`, though the group itself may only read. */
const SHARE = "chmod 640 a.txt; setfacl -m u:1234:rw a.txt; setfattr -n user.origin -v mail a.txt";
const TEAM = "chmod 2750 team; setfacl -d -m u:1234:rwx,g::rx,o::- team";

async function project(reply: string, prepare = SHARE) {
  const files = { "a.txt": "old\n", "plain.txt": "plain\n", "team/early.txt": "early\n" };
  const setup = { files, flow: "text", policy: { mode: "auto" }, onApproval: () => true } as const;
  const h = await harness([reply, "Done.", "Done.", "Done."], setup);
  const sh = (script: string) => execFileSync("sh", ["-ec", script], { cwd: h.root, env, encoding: "utf8" });
  sh(prepare);
  const access = (path: string) =>
    sh(`stat -c '%a %u %g' ${path}; getfacl -cn ${path}; getfattr -d ${path} | tail -n+2`);
  const everything = () => h.list().map((path) => `${path} ${access(path)}`);
  async function run(options = {}) {
    const { outcomes, session } = await h.run("Do it.", options);
    expect(new Set(outcomes)).toEqual(new Set(["ok"]));
    return session;
  }
  return { ...h, sh, access, everything, run };
}

(hasTools ? describe : (name: string) => describeMissing(name, "setfacl and setfattr"))(
  "owners, ACLs and attributes",
  () => {
    it.each([
      ["an edit", edit("a.txt", "old", "new"), "a.txt"],
      ["an append", append("a.txt", "more\n"), "a.txt"],
      ["a write", write("a.txt", "new\n", ' overwrite="true"'), "a.txt"],
      ["a copy over the file", call("copy_file", "plain.txt", "a.txt"), "a.txt"],
      ["a copy", call("copy_file", "a.txt", "b.txt"), "b.txt"],
      ["a move", call("move_file", "a.txt", "b.txt"), "b.txt"],
      ["a move over another file", call("move_file", "a.txt", "plain.txt"), "plain.txt"],
    ])("are kept by %s, by its rollback, and by taking that back", async (_name, reply, path) => {
      const p = await project(reply, `${isRoot ? "chown 1300:1400 a.txt;" : ""} ${SHARE}; chmod u+sx a.txt`);
      const [access, before] = [p.access("a.txt"), p.everything()];
      expect(access).toMatch(/^4760 .*user:1234:rw-\ngroup::r--.*user\.origin/s);
      const session = await p.run();
      expect(p.access(path)).toBe(access);
      const after = p.everything();
      await p.runtime.rollback(session);
      expect(p.everything()).toEqual(before);
      await p.runtime.rollback(session, { undo: true });
      expect(p.everything()).toEqual(after);
    });

    it("are kept by an edit that was staged and accepted", async () => {
      const p = await project(edit("a.txt", "old", "new") + call("move_file", "a.txt", "b.txt"));
      const access = p.access("a.txt");
      await p.runtime.review(await p.run({ dryRun: true }));
      expect([p.read("b.txt"), p.access("b.txt")]).toEqual(["new\n", access]);
    });

    it.each([
      ["deleted", remove("team")],
      ["moved", call("move_file", "team", "crew")],
    ])(
      "come back with a folder that was %s, and an older file gains nothing from its default ACL",
      async (_name, reply) => {
        const p = await project(reply, `${TEAM}; chmod +t team; echo late > team/late.txt`);
        const before = p.everything();
        const session = await p.run();
        if (p.has("crew")) expect(p.everything()).toEqual(before.map((line) => line.replace(/^team/, "crew")).sort());
        await p.runtime.rollback(session);
        expect(p.everything()).toEqual(before);
      },
    );

    it("come from a default ACL, and not from the umask, as for any other program", async () => {
      const p = await project(
        write("team/deep/new.txt", "new\n") + call("copy_file", "plain.txt", "team/copy.txt"),
        TEAM,
      );
      await p.run();
      p.sh("mkdir team/other; echo new > team/other/new.txt; cp plain.txt team/cp.txt");
      const made = ["team/deep", "team/deep/new.txt", "team/copy.txt"].map(p.access);
      expect(made).toEqual(["team/other", "team/other/new.txt", "team/cp.txt"].map(p.access));
    });

    it("stay narrow through a rollback if the user has narrowed them since", async () => {
      const p = await project(edit("a.txt", "old", "new"));
      const session = await p.run();
      p.sh("setfacl -n -x u:1234 a.txt");
      const access = p.access("a.txt");
      await p.runtime.rollback(session);
      expect([p.read("a.txt"), p.access("a.txt")]).toEqual(["old\n", access]);
    });

    it("are kept by writing in place, where a new file may not be given them", async () => {
      const p = await project(edit("a.txt", "old", "new"));
      const look = () => p.sh("stat -c %i a.txt") + p.access("a.txt");
      const before = look();
      await wireRuntime(p.options, { disk: { ...realDisk(), setAttributes: () => false } }).run("Do it.").result;
      expect([p.read("a.txt"), look(), p.list().length]).toEqual(["new\n", before, 4]);
    });

    it("are kept by an edit and its rollback on a machine where the native library does not load", async () => {
      const reply = `${edit("a.txt", "old", "new")}${write("b.txt", "b\n")}Done.`;
      const cli = await recoveryHarness([reply], { files: { "a.txt": "old\n" } });
      const sh = (script: string) => execFileSync("sh", ["-ec", script], { cwd: cli.root, env, encoding: "utf8" });
      const look = () => sh("stat -c %i a.txt; getfacl -cn a.txt; getfattr -d a.txt");
      sh(SHARE);
      const before = look();
      const without = { NAPI_RS_NATIVE_LIBRARY_PATH: cli.path("missing.node") };
      const { session } = (await cli.startRun([], without).exited).last();
      expect([cli.read("a.txt"), cli.read("b.txt"), look()]).toEqual(["new\n", "b\n", before]);
      await cli.legato(["rollback", session], { env: without });
      expect([cli.read("a.txt"), cli.list(), look()]).toEqual(["old\n", ["a.txt"], before]);
    });

    describeBubblewrap("with commands", () => {
      it.each([
        ["echo new >> a.txt", "a.txt"],
        ["sed -i s/old/new/ a.txt", "a.txt"],
        ["mv a.txt b.txt", "b.txt"],
      ])("are kept by `%s` and its rollback", async (text, path) => {
        const p = await project(command(text));
        const [access, before] = [p.access("a.txt"), p.everything()];
        const session = await p.run();
        expect(p.access(path)).toBe(access);
        await p.runtime.rollback(session);
        expect(p.everything()).toEqual(before);
      });

      it("come from the workspace's own default ACL", async () => {
        const p = await project(command("mkdir deep; echo x > deep/x; echo x > x"), "setfacl -d -m u:1234:rwx,o::- .");
        await p.run();
        p.sh("mkdir other; echo x > other/x; echo x > y");
        expect(["deep", "deep/x", "x"].map(p.access)).toEqual(["other", "other/x", "y"].map(p.access));
      });
    });
  },
);
