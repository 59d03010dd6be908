import { expect, test } from "vitest";
import { withoutCredentials } from "../../src/workspace/sandbox/credentials.ts";
import { describeBubblewrap } from "../support/bubblewrap.ts";
import { sessionOn } from "./session.ts";
import { MARKER } from "./shell.ts";

const commit = "cd app; git init -qb main; git add -A; git commit -qm first";

test.each([
  ["package-lock=false\r\n; keep it small\r\n@acme:registry=https://npm.example/\r\n", true],
  [`//npm.example/:_authToken=\${NPM_TOKEN}\npublic-hoist-pattern[]=*types*\n`, true],
  ['[source.mirror]\nregistry = "sparse+https://crates.example/"\nrustflags = [\n  "-C",\n]\n', true],
  ["//npm.example/:_authToken=abc", false],
  ["_auth = abc", false],
  ["# old token: abc", false],
  ["registry=https://me:abc@npm.example/", false],
  ["registry=https://npm.example/a1b2c3d4e5f6a7b8c9d0e1/", false],
  ['token = "abc"', false],
  ["abc é", false],
  ["registry=https://npm.example/0b9f6c1e-7d2a-4e55-9c3b-1a2b3c4d5e6f/", false],
  ["index-url = https://pip.example/AbCdEfGhIjKlMnOp/simple", false],
  ["# old: 0b9f6c1e-7d2a", false],
  ["proxy=me:abc@proxy.example", false],
  ['DB_PASS = "abc"', false],
  ["PIN = 1234", false],
  ["unheard-of=abc", false],
])("of a package manager's settings, %j is shown: %s", (text, isShown) => {
  expect(withoutCredentials(text)).toBe(isShown ? text : "#".padEnd(Buffer.byteLength(text)));
});

describeBubblewrap("hidden files", () => {
  test("an .npmrc with no credential is an ordinary file, and one with a token keeps its other settings", async () => {
    const home = {
      "app/.npmrc": "package-lock=false\n",
      "app/web/.npmrc": `save-exact=true\n//r/:_authToken=${MARKER}\n`,
    };
    const { run, bash } = await sessionOn({ home, prepare: commit });
    const { told } = await run("git status --short; cat .npmrc web/.npmrc");
    expect(told).toMatch(/<data \w+>\npackage-lock=false\nsave-exact=true\n# +\n\[Legato hides web\/.npmrc:/);
    expect(await run("sed -i s/false/true/ .npmrc && git stash -q && git stash pop")).toMatchObject({ rules: [] });
    expect(bash("cd app; git status --short")).toBe(" M .npmrc\n");
  });

  test("an .npmrc that policy hides by name stays hidden", async () => {
    const { run } = await sessionOn({ home: { "app/.npmrc": "fund=false\n" }, policy: { files: { hide: ".npmrc" } } });
    expect((await run("cp .npmrc /tmp/copy; cat /tmp/copy")).told).not.toContain("fund");
  });

  test.each(["", 'direct="true"'])("git commits no stand-in, and loses no edit of the user's (%s)", async (how) => {
    const home = { "app/.env": `A=${MARKER}\n`, "app/hr/pay.csv": MARKER, "app/a.txt": "a\n" };
    const prepare = `${commit}; echo B=changed >> .env; echo x > hr/new.csv; echo C=1 > .env.local`;
    const { run, bash } = await sessionOn({ home, prepare, policy: { files: { hide: "hr" } } });
    const outputs = [
      await run("echo b > a.txt; git diff; git add -A; git commit -qam second", how),
      await run("git add -f .env.local", how),
      await run("git stash; git checkout .; git reset -q --hard; git clean -fdx", how),
    ].map(({ told }) => told);
    expect(outputs[1]).toContain(".env.local: hidden by Legato");
    expect(outputs.join()).not.toMatch(/dummy-secret|B=changed/);
    expect(bash("cd app; git show --format= --name-status")).toBe("M\ta.txt\n");
    expect(bash("cd app; cat .env .env.local hr/*")).toBe(`A=${MARKER}\nB=changed\nC=1\nx\n${MARKER}`);
  });

  test("with a filter of the repository's own, git commits no stand-in either", async () => {
    const home = { "app/.env": `A=${MARKER}\n`, "app/.gitattributes": ".env filter=crypt\n" };
    const { run, bash } = await sessionOn({
      home,
      prepare: `${commit}; git config filter.crypt.clean cat; echo B=2 >> .env`,
    });
    expect((await run("git commit -qam second")).told).toContain("nothing to commit");
    const forced = await run("git update-index --no-skip-worktree .env; git commit -qam second");
    expect(forced.told).toMatch(/denied[\s\S]*Legato hides \.env/);
    expect(bash("cd app; git show HEAD:.env")).toBe(`A=${MARKER}\n`);
  });

  test("a write to a stand-in is refused, and a copy of one is not kept", async () => {
    const { run, bash } = await sessionOn({ home: { "app/api/.env": `A=${MARKER}\n`, "app/api/a.js": "" } });
    const write = await run(`node -e 'fs.appendFileSync("api/.env", "B=2")'; touch made`);
    expect(write).toMatchObject({ outcome: "denied", told: expect.stringContaining('read="api/.env"') });
    for (const command of ["cp api/.e* backup", "sed s/=.*/=/ api/.e* | tr -s ' ' > example"])
      expect((await run(command)).told).toMatch(/denied[\s\S]*was made from its stand-in/);
    expect((await run("cp -r api copy")).told).toMatch(/: ok[\s\S]*lacks the real contents/);
    expect(bash("cd app; find . -type f | sort; cat api/.env")).toBe(
      `./api/.env\n./api/a.js\n./copy/a.js\nA=${MARKER}\n`,
    );
  });

  test.each(["git checkout -q other", "git mv api service", "mv api service", "rm -r api | tail"])(
    "`%s`, which must change a hidden file, changes nothing until a person lets it",
    async (command) => {
      const prepare = `${commit}; git checkout -qb other; echo B=2 > api/.env; git commit -qam second; git checkout -q main`;
      const { run, bash } = await sessionOn({ home: { "app/api/.env": "A=1\n", "app/api/a.js": "" }, prepare });
      const state = () => bash("cd app; git status -sb; ls -A");
      const before = state();
      expect(await run(command)).toMatchObject({ outcome: "denied", told: expect.stringContaining('read="api/.env"') });
      expect(state()).toBe(before);
      expect((await run(command, 'read="api/.env"')).told).toContain(": ok");
      expect(state()).not.toBe(before);
    },
  );

  test("a redirect to a hidden file works, after a yes", async () => {
    const { run, bash } = await sessionOn({ home: { "app/.env": "A=1\n" } });
    await run("echo B=2 >> .env");
    expect(bash("cat app/.env")).toBe("A=1\nB=2\n");
  });

  test("a job is stopped, unheard, when an editor replaces a hidden file under it", async () => {
    const { run, reply, bash } = await sessionOn({ home: { "app/.env": `A=${MARKER}\n` } });
    await run("while :; do grep -h A= .e*; sleep 0.01; done", 'background="true"');
    bash("cd app; cp .env ../saved; mv ../saved .env");
    let output = "";
    const read = async () => {
      output += (await reply('<act:jobs id="c1"/>\n')).told;
      return output;
    };
    await expect.poll(read, { timeout: 20_000 }).toContain("a hidden file was replaced");
    expect(output).not.toContain(MARKER);
  });

  test("the test keys of installed packages are not hidden, so their folder can be removed", async () => {
    const { run, bash } = await sessionOn({ home: { "app/node_modules/tls/test/server.key": "fixture" } });
    await run("rm -rf node_modules");
    expect(bash("ls app")).toBe("");
  });

  const variables = `TOKEN=${MARKER}\nCOLOUR="deep blue"\nDATABASE_URL=postgres://app:hunter22x@db/app\n`;
  const script = `const { TOKEN, COLOUR, DATABASE_URL } = process.env;
    console.log(TOKEN.length, TOKEN, COLOUR, new URL(DATABASE_URL).password);
    require("fs").writeFileSync("out.txt", TOKEN + " deep blue");`;
  const project = { "app/.env": variables, "app/main.js": script };

  test.each([
    ["node --env-file=.env main.js", ""],
    ["set -a; . ./.env; node main.js", ""],
    ["npm run -s dev", ""],
    [`node -e 'process.loadEnvFile(); require("./main.js")'`, 'read=".env"'],
  ])("with a person's yes, `%s` gets the values and the model does not", async (command, attributes) => {
    const home = { ...project, "app/package.json": '{ "scripts": { "dev": "node --env-file .env main.js" } }' };
    const { run, reply, bash, store } = await sessionOn({ home });
    const { told, asked, session } = await run(command, attributes);
    expect(asked).toMatchObject([{ reason: expect.stringContaining("It may read .env"), scope: undefined }]);
    expect(told).toContain(`${MARKER.length} [secret:TOKEN] [secret:COLOUR] [secret:PASSWORD]`);
    expect(bash("cat app/out.txt")).toBe(`${MARKER} deep blue`);
    expect((await reply('<act:read_file path="out.txt"/>\n')).told).toContain("[secret:TOKEN] deep blue");
    expect(JSON.stringify(await store.read({ tenant: "default", session }))).not.toContain(MARKER);
    // The yes was for that one command.
    expect((await run("base64 .e*")).told).toContain(btoa("# Hidden by Leg"));
  });

  test("a yes opens what was shown: no hidden file under a folder, and a hidden folder by its own name", async () => {
    const { run } = await sessionOn({ home: { ...project, "app/.aws/config": "a", "app/.aws/credentials": "b" } });
    expect((await run("base64 .e*", 'read=".."')).told).toContain(btoa("# Hidden by Leg"));
    expect((await run("ls .aws", 'read=".aws/config"')).asked[0].reason).toContain("may read .aws,");
  });

  test("a job's output is masked too", async () => {
    const { run, reply } = await sessionOn({ home: project });
    await run("node --env-file=.env main.js", 'background="true"');
    let output = "";
    const read = async () => {
      output += (await reply('<act:jobs id="c1"/>\n')).told;
      return output;
    };
    await expect.poll(read, { timeout: 20_000 }).toContain("Exit code 0");
    expect(output).toContain("[secret:TOKEN] [secret:COLOUR]");
  });

  test("a command that was let read a hidden file is asked about again before it changes it", async () => {
    const { run, bash } = await sessionOn({ home: project });
    expect((await run("sed -i s/deep/pale/ .env", 'read=".env"')).rules).toEqual(["builtin:read", "builtin:protected"]);
    expect(bash("cat app/.env")).toBe(variables.replace("deep", "pale"));
  });

  test.each([
    ["a no", {}, ["builtin:read"]],
    ["a hide setting", { files: { hide: ".env" } }, []],
    ["a deny rule", { rules: [{ id: "no-env", decision: "deny", path: ".env" }] }, []],
  ])("%s keeps the file from the command", async (_, policy, rules) => {
    const { run, person } = await sessionOn({ home: project, policy });
    person.approves = rules.length === 0;
    expect(await run("node --env-file=.env main.js", 'read=".env"')).toMatchObject({ outcome: "denied", rules });
  });
});
