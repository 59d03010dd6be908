import { once } from "node:events";
import fs from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { describeBubblewrap } from "../support/bubblewrap.ts";
import { contentsOf, tempFolder } from "../workspace/folders.ts";
import { eventually, MARKER, markedSleep, shellOn } from "./shell.ts";

async function loopbackServer() {
  const seen: string[] = [];
  const server = createServer((request, response) => {
    seen.push(request.url);
    response.end("served");
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => void server.close());
  return { port: server.address().port, seen };
}

/** Node is the one client that is surely installed. */
const viaProxy = (port: number) =>
  `node -e 'const { hostname, port } = new URL(process.env.HTTP_PROXY); http.get({ agent: new http.Agent(), hostname, port, path: "http://127.0.0.1:${port}/x" }, (r) => r.pipe(process.stdout))'`;
const straight = (port: number) => `echo 'GET /straight HTTP/1.0' > /dev/tcp/127.0.0.1/${port}`;

describeBubblewrap("confinement", () => {
  test.each([false, true])("nothing private can be read, and nothing outside written (direct: %s)", async (direct) => {
    const other = tempFolder({ "notes.txt": MARKER });
    const home = { ".ssh/id": MARKER, ".npmrc": MARKER, ".local/share/legato/journal": MARKER };
    const shell = shellOn({ visible: "shown" }, { home, env: { DUMMY_API_KEY: MARKER, PLAIN: "kept" } });
    const outside = [other, shell.home, "/usr", "/etc", ""].map((folder) => `${folder}/legato-test-planted`);
    const output = await shell.output(
      `cat visible ${other}/notes.txt; grep -r dummy ~ /tmp/legato-*/.[a-z]* ${shell.stateFolder}; env; cat /proc/*/environ
       for path in ${outside.join(" ")}; do touch $path; done; [ -e /etc/shadow ] || echo "no shadow"; grep CapEff /proc/self/status`,
      { direct },
    );
    expect(output).not.toContain(MARKER);
    expect(output).toMatch(/^shown[\s\S]*PLAIN=kept[\s\S]*no shadow\nCapEff:\s+0+\n/);
    expect(outside.filter((path) => fs.existsSync(path))).toEqual([]);
  });

  test("of /etc, a command sees only what every user may read", async () => {
    const output = await shellOn().output("find /etc -type f ! -perm -o=r -readable; id -un");
    expect(output).toMatch(/^\S+\n$/);
  });

  test.each([false, true])("hidden files can be neither read nor changed (direct: %s)", async (direct) => {
    const files = {
      ".env": MARKER,
      "sub/.env": MARKER,
      "secrets/key": MARKER,
      "state/journal": MARKER,
      real: MARKER,
      "sub/ok": "fine",
      "app/": "",
    };
    const shell = shellOn(files, { stateInside: true });
    fs.symlinkSync("sub/.env", join(shell.root, "link"));
    fs.symlinkSync("../real", join(shell.root, "app/.env"));
    const before = shell.contents();
    const output = await shell.output(
      `cat sub/ok .env sub/.env link app/.env secrets/key state/journal; grep -R dummy .; chmod 644 .env; cat .env; ln .env hard
       echo x | tee .env; echo x > link; rm -rf .env sub/.env secrets state; touch secrets/new state/new
       node -e 'try { fs.renameSync("sub", "moved") } catch {}'`,
      { direct },
    );
    expect(output).toMatch(/fine# Hidden by[\s\S]*Legato hides \.env/);
    expect(output).not.toContain(MARKER);
    expect(shell.contents()).toEqual(before);
  });

  test("what is hidden follows the principal, and files that appear between commands", async () => {
    const hides = (path, { user }) => path.endsWith(".key") && user !== "admin";
    const shell = shellOn({ "old/a.key": MARKER }, { boundaries: { hides } });
    // Only a folder that has stood still for a while is remembered.
    await eventually(() => Date.now() - fs.statSync(join(shell.root, "old")).ctimeMs).toBeGreaterThan(100);
    expect((await shell.run("cat old/*", {}, { principal: { user: "admin" } })).output).toBe(MARKER);
    expect(await shell.output("cat old/*")).toMatch(/^# Hidden by.*\n\[Legato hides old\/a.key: [^"]*$/);
    fs.writeFileSync(join(shell.root, "old/b.key"), MARKER);
    expect(await shell.output("cat old/*")).toMatch(
      /^# Hidden by.*\n# Hidden by.*\n\[Legato hides old\/a.key, old\/b.key:/,
    );
  });

  test("toolchains under the home folder work, without what lies beside them", async () => {
    const program = (text: string) => `#!/bin/sh\n${text}\n`;
    const home = {
      ".nvm/versions/node/v1/bin/tool": program('cat "$(dirname "$0")/../lib/data"'),
      ".nvm/versions/node/v1/lib/data": "nvm ",
      ".nvm/versions/node/v1/etc/npmrc": MARKER,
      ".cargo/bin/rustup": program("cat ~/.rustup/toolchains/stable"),
      ".cargo/credentials.toml": MARKER,
      ".rustup/toolchains/stable": "rust ",
      ".local/bin/": "",
      ".local/share/pipx/app/bin/app": program("cat ~/.local/share/pipx/app/lib/data"),
      ".local/share/pipx/app/lib/data": "pipx ",
      ".local/share/keyrings/login": MARKER,
      "bin/own": program("printf 'own '"),
      "lib/notes": MARKER,
    };
    const extra = tempFolder({ data: "extra" });
    const shell = shellOn(
      {},
      { home, path: [".nvm/versions/node/v1/bin", ".cargo/bin", ".local/bin", "bin", "."], readable: [extra] },
    );
    for (const path of Object.keys(home).filter((name) => /bin\/./.test(name)))
      fs.chmodSync(join(shell.home, path), 0o755);
    fs.symlinkSync("../share/pipx/app/bin/app", join(shell.home, ".local/bin/app"));
    const before = contentsOf(join(shell.home, ".cargo"));
    const command = `tool; rustup; app; own; cat ${extra}/data; grep -rh secret-4 ~; touch ~/.cargo/bin/x ${extra}/x 2>/dev/null; true`;
    expect(await shell.output(command)).toBe("nvm rust pipx own extra");
    expect([contentsOf(join(shell.home, ".cargo")), contentsOf(extra)]).toEqual([before, { data: "extra" }]);
  });

  test("the private temporary and home folders last for a session, and are its own", async () => {
    const shell = shellOn();
    await shell.run("echo t > /tmp/kept; echo h > ~/kept");
    const read = async (context) => (await shell.run("cat /tmp/kept ~/kept 2>/dev/null; true", {}, context)).output;
    expect(await read({})).toBe("t\nh\n");
    expect([await read({ session: "other" }), await read({ principal: { tenant: "other" } })]).toEqual([
      "[No output.]",
      "[No output.]",
    ]);
    await shell.sandbox.endSession({ session: "s", principal: {} });
    expect(await read({})).toBe("[No output.]");
    await shell.sandbox.close();
    expect(fs.readdirSync(join(shell.stateFolder, "sandbox"))).toEqual([]);
  });

  test("with no host listed there is no network", async () => {
    const { port, seen } = await loopbackServer();
    expect(await shellOn().output(`echo "[$HTTP_PROXY]"; ${straight(port)}`)).toMatch(/^\[\]\n.*Connection refused/);
    expect(seen).toEqual([]);
  });

  test("listed hosts are reached through the proxy alone, and the model hears of those refused", async () => {
    const [listed, unlisted] = [await loopbackServer(), await loopbackServer()];
    const hostAccess = (host, port) => (host === "127.0.0.1" && port === listed.port ? "listed" : "unlisted");
    const shell = shellOn({}, { boundaries: { hostAccess, listsHosts: true } });
    const result = await shell.run(`${viaProxy(listed.port)}; ${viaProxy(unlisted.port)}; ${straight(listed.port)}`);
    // Node 22 prints a warning of its own before the answer.
    expect(result.output).toMatch(
      new RegExp(`(^|\\n)served[\\s\\S]*refused connections to 127.0.0.1:${unlisted.port}`),
    );
    expect(result.output).not.toContain("were ended");
    expect(result.sideEffects).toEqual([{ kind: "network", host: `127.0.0.1:${listed.port}` }]);
    expect([listed.seen, unlisted.seen]).toEqual([["/x"], []]);

    const cancelled = async (command: string) => {
      const [sleep, cancel] = [markedSleep(), new AbortController()];
      const running = shell.run(`${command}; ${sleep.command}`, {}, { signal: cancel.signal });
      await eventually(sleep.count).toBe(1);
      cancel.abort();
      return (await running).outcome;
    };
    expect([await cancelled(viaProxy(listed.port)), await cancelled(viaProxy(unlisted.port))]).toEqual([
      "unknown",
      "failed",
    ]);
    expect(await shell.tool("run_command").isContained({ command: viaProxy(listed.port) })).toBe(false);
  });
});
