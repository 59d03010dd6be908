import { execFileSync } from "node:child_process";
import { hash } from "node:crypto";
import { once } from "node:events";
import { readFileSync, rmSync, statSync, symlinkSync, utimesSync } from "node:fs";
import { createServer } from "node:https";
import type { AddressInfo } from "node:net";
import { gunzipSync, gzipSync } from "node:zlib";
import { expect, onTestFinished, test } from "vitest";
import type { NpmPin } from "../../src/tools/mcp-registry/pin.ts";
import { deleteOldCode } from "../../src/tools/mcp-registry/unused-code.ts";
import { harness } from "../support/harness.ts";
import { loopback, npmRegistry, tarballOf } from "../support/registries.ts";
import { entryOf, market, NOTES, SERVER, signal } from "./support.ts";

const versionsIn = ({ packages }: { packages: Record<string, { name: string; version: string }> }) =>
  Object.fromEntries(
    Object.entries(packages).map(([path, { name, version }]) => [
      path.replaceAll("node_modules/", ""),
      `${name}@${version}`,
    ]),
  );

test("the whole tree is pinned: conflicts, cycles, peers, aliases, bundles, and packages for other machines", async () => {
  const m = await market();
  for (const version of ["1.0.0", "1.1.0", "2.0.0"]) m.npm.publish({ name: "shared", version });
  m.npm.publish({ name: "shared", version: "1.2.0", deprecated: "Broken." });
  m.npm.publish({ name: "a", dependencies: { b: "*", shared: "^2" } });
  const optionalPeer = { peerDependenciesMeta: { absent: { optional: true } } };
  m.npm.publish({ name: "b", dependencies: { a: "1" }, peerDependencies: { peer: "1", absent: "1" }, ...optionalPeer });
  m.npm.publish({ name: "peer" });
  m.npm.publish({ name: "here", os: [process.platform] });
  m.npm.publish({ name: "elsewhere", os: [`!${process.platform}`] });
  const dependencies = { a: "latest", shared: "^1.0.0", old: "npm:shared@1.0.0", inside: "1" };
  const optionalDependencies = { here: "1", elsewhere: "1", gone: "1" };
  m.publish(
    {},
    { dependencies, optionalDependencies, bundleDependencies: ["inside"] },
    { "node_modules/inside/index.js": "" },
  );

  const { pin } = await m.fetch();
  expect(versionsIn(pin)).toEqual({
    ...{ "notes-mcp": "notes-mcp@1.0.0", a: "a@1.0.0", b: "b@1.0.0", peer: "peer@1.0.0" },
    ...{ shared: "shared@1.1.0", "a/shared": "shared@2.0.0", old: "shared@1.0.0" },
    ...{ here: "here@1.0.0", elsewhere: "elsewhere@1.0.0" },
  });
  const has = (path: string) => m.home.has(m.code(path));
  expect(["here", "elsewhere", "notes-mcp/node_modules/inside"].map(has)).toEqual([true, false, true]);
  expect(JSON.stringify(pin)).not.toContain(m.npm.url);
});

test("another machine gets the pinned bytes after newer ones are published, with the MCP registry down", async () => {
  const m = await market();
  m.npm.publish({ name: "a" }, { "index.js": "first" });
  m.publish({}, { dependencies: { a: "^1" } });
  const entry = entryOf(await m.fetch());
  m.npm.publish({ name: "a", version: "1.1.0" }, { "index.js": "second" });
  expect(entryOf(await m.machine().fetch(NOTES.mcpName, { previous: entry }))).toEqual(entry);
  await m.registry.stop();

  const other = m.machine();
  const listings = await Promise.all([other.open(entry).list(signal), other.open(entry).list(signal)]);
  expect(listings).toMatchObject(Array(2).fill({ tools: [{ name: "mcp__notes__tell" }], problems: [] }));
  expect(other.home.read(other.code("a/index.js"))).toBe("first");
  expect(other.trees()).toEqual(m.trees());
});

test("no install script runs, links are dropped, and the user is told of the scripts", async () => {
  const m = await market();
  const script = `touch ${m.project.path("ran")}`;
  const link = { type: "SymbolicLink" as const, linkpath: m.project.root };
  m.publish({}, { scripts: { postinstall: script, prepare: script } }, { out: link, "out/file": "text" });
  expect((await m.fetch()).notes).toEqual([expect.stringMatching(/install scripts of notes-mcp were not run/)]);
  expect(m.project.list()).toEqual([]);
});

test.each<[string, object, object, RegExp]>([
  ["claims another name", {}, { mcpName: "com.other/notes" }, /does not claim to be com.example\/notes.*is com.other/],
  ["claims no name", {}, { mcpName: undefined }, /mcpName in its package.json is missing/],
  ["has a program outside itself", {}, { bin: "../a/index.js" }, /does not name one program of its own/],
  ["has a shell script for a program", { "server.js": "#!/bin/sh\n" }, {}, /is not a Node script/],
  ["has a file that leads out of its folder", { "../../../out.js": "" }, {}, /cannot be unpacked/],
  ["lacks a dependency", {}, { dependencies: { a: "^9" } }, /has no a@\^9/],
])("a package that %s is refused, and nothing of it is kept", async (_name, files, manifest, line) => {
  const m = await market();
  m.publish();
  m.npm.publish({ ...NOTES, ...manifest }, { "server.js": SERVER, ...files });
  await expect(m.fetch()).rejects.toThrow(line);
  expect(m.trees()).toEqual([]);
});

test("what follows the end of an archive is not inflated, and an archive that is cut short is refused", async () => {
  const m = await market();
  const { dist, tarball, replace } = m.publish();
  const serve = (bytes: Buffer) => {
    replace(bytes);
    dist.integrity = `sha512-${hash("sha512", bytes, "base64")}`;
  };
  serve(tarball.subarray(0, -100));
  await expect(m.fetch()).rejects.toThrow(/cannot be unpacked/);
  // Inflating it all would end in an error, since it has no gzip trailer.
  serve(gzipSync(Buffer.concat([gunzipSync(tarball), Buffer.alloc(2 ** 23)]), { level: 1 }).subarray(0, -8));
  await m.fetch();
  expect(m.home.read(m.code("notes-mcp/server.js"))).toBe(SERVER);
});

test("a dependency from git, a file or a URL is refused before anything is fetched from there", async () => {
  const m = await market();
  const elsewhere = await loopback((_url, response) => response.end());
  m.publish({}, { dependencies: { a: "1" } });
  const urls = [`${elsewhere.url}/b.tgz`, `git+${elsewhere.url}/b.git`, `npm:b@${elsewhere.url}/1.0.0`];
  for (const specifier of [...urls, "user/repo#v1.0.0", "file:../b", "../b", "b.tgz", "workspace:*", "npm:../b@1"]) {
    m.npm.publish({ name: "a", optionalDependencies: { b: specifier } });
    await expect(m.fetch()).rejects.toThrow(/^a@1.0.0 takes b from .* no version in an npm registry/);
  }
  m.npm.publish({ name: "a", dependencies: { "../../b": "npm:a@1" } });
  await expect(m.fetch()).rejects.toThrow(/no version in an npm registry/);
  expect(elsewhere.requests).toEqual([]);
});

test("a wrong hash is refused: the npm registry's, the publisher's or the lock's", async () => {
  const m = await market();
  const { tarball, replace } = m.publish();
  const entry = entryOf(await m.fetch());
  const { problems } = await m.open({ ...entry, integrity: "sha256-AAAA" }).list(signal);
  expect(problems).toEqual([expect.stringMatching(/is held\. Its code does not have the hash in legato.lock/)]);

  m.publish({ version: "1.0.0", fileSha256: hash("sha256", tarball) }, { version: "2.0.0" });
  expect(await m.fetch()).toMatchObject({ version: "2.0.0" });
  m.publish({ fileSha256: "0".repeat(64) }, { version: "3.0.0" });
  await expect(m.fetch()).rejects.toThrow(/does not have the hash that com.example\/notes gives/);

  replace(tarballOf({ "server.js": "" }));
  const other = m.machine();
  await expect(other.fetch(NOTES.mcpName, { version: "1.0.0" })).rejects.toThrow(/does not have the expected hash/);
  // The registry now agrees with itself, but not with the lock.
  m.npm.publish(NOTES, { "server.js": `${SERVER}\n` });
  expect(await other.open(entry).list(signal)).toMatchObject({
    tools: [],
    missing: [expect.stringMatching(/expected hash/)],
  });
  expect(other.trees()).toEqual([]);
});

test("each npm token goes to its own registry, and none to a host that a publisher or a project names", async () => {
  const m = await market({ token: "dummy-main" });
  const [scoped, elsewhere] = [
    await npmRegistry({ token: "dummy-scoped" }),
    await loopback((_url, response) => response.end()),
  ];
  const lines = [
    `registry=${m.npm.url}`,
    `${m.npm.url.slice(5)}/:_authToken=\${NPM_TOKEN}`,
    `@acme:registry = "${scoped.url}/"`,
    `${scoped.url.slice(5)}/:_authToken=dummy-scoped`,
  ];
  m.home.put(".npmrc", Buffer.from(`\ufeff${lines.join("\r\n")}`, "utf16le"));
  m.project.put(".npmrc", `registry=${elsewhere.url}`);
  scoped.publish({ name: "@acme/a" });
  m.publish({}, { dependencies: { "@acme/a": "1" } }).dist.tarball = `${elsewhere.url}/notes.tgz`;
  await expect(m.fetch()).rejects.toThrow(/HTTP 401 for notes-mcp\. Check its token/);
  m.env.NPM_TOKEN = "dummy-main";
  expect(versionsIn((await m.fetch()).pin)).toHaveProperty("@acme/a");

  m.publish({ registryBaseUrl: elsewhere.url }, { version: "2.0.0" });
  await expect(m.fetch()).rejects.toThrow(/is not your npm registry/);
  expect(elsewhere.requests).toEqual([]);
});

test.each(["changed", "added", "removed", "linked"])(
  "a file that was %s holds the server until it is installed again",
  async (how) => {
    const m = await market();
    m.publish({}, {}, { "data.txt": "one" });
    const entry = entryOf(await m.fetch());
    const file = m.code(how === "added" ? "notes-mcp/new.txt" : "notes-mcp/data.txt");
    const { atime, mtime } = statSync(m.home.path(m.code("notes-mcp/data.txt")));
    rmSync(m.home.path(file), { force: true });
    m.project.put("same.txt", "one");
    if (how === "linked") symlinkSync(m.project.path("same.txt"), m.home.path(file));
    else if (how !== "removed") m.home.put(file, "two");
    if (how === "changed") utimesSync(m.home.path(file), atime, mtime);

    const source = m.open(entry);
    const line = expect.stringMatching(`is held.*notes-mcp/\\w+.txt was ${how === "linked" ? "changed" : how}\\.`);
    expect(await source.list(signal)).toEqual({ tools: [], problems: [line], missing: [line] });
    expect(await source.list(signal)).toEqual({ tools: [], problems: [], missing: [line] });
    expect((await m.fetch()).integrity).toBe(entry.integrity);
    expect((await m.open(entry).list(signal)).tools).toHaveLength(1);
  },
);

test("a secret is masked whatever its name, and a server that exits is checked before it starts again", async () => {
  const m = await market();
  m.publish({ environmentVariables: [{ name: "WORD", isSecret: true }] });
  const source = m.open(entryOf(await m.fetch()), { WORD: "swordfish" });
  await source.list(signal);
  const tell = (args: object) => [{ call: "mcp__notes__tell", args }];
  const h = await harness([tell({ exit: true }), "Done.", tell({}), "Done."], {
    tools: [source],
    policy: { mode: "auto", rules: [{ id: "mcp", tool: "mcp__*", decision: "allow" }] },
  });
  expect((await h.run()).outcomes).toEqual(["ok"]);
  expect(h.told(1)).toContain("The password is [secret:notes.WORD]");
  m.home.put(m.code("notes-mcp/server.js"), `${SERVER}\n`);
  await expect.poll(async () => (await source.list(signal)).problems.join(), { timeout: 30_000 }).toMatch(/was lost/);
  expect((await h.run()).outcomes).toEqual(["failed"]);
  expect(h.told(3)).toMatch(/server.js was changed/);
});

test("a pin that was edited in the lock cannot reach outside its folder or set a loader's variable", async () => {
  const m = await market();
  m.publish();
  const entry = entryOf(await m.fetch());
  const pin = entry.pin as NpmPin;
  const edits = [
    { bin: "../../x.js" },
    { package: ".." },
    { env: { NODE_OPTIONS: ["--require=x"] } },
    { packages: { "node_modules/../../x": pin.packages["node_modules/notes-mcp"] } },
    { command: "sh" },
  ];
  for (const edit of edits) {
    const { tools, problems } = await m.open({ ...entry, pin: { ...pin, ...edit } }).list(signal);
    expect({ tools, problems }).toEqual({
      tools: [],
      problems: [expect.stringMatching(/pin in legato.lock is not valid/)],
    });
  }
});

test("a package's shrinkwrap chooses the versions of its dependencies", async () => {
  const m = await market();
  for (const version of ["1.0.0", "1.1.0"]) m.npm.publish({ name: "a", version });
  const shrinkwrap = JSON.stringify({ packages: { "node_modules/a": { version: "1.0.0" } } });
  m.publish({}, { dependencies: { a: "^1" }, _hasShrinkwrap: true }, { "npm-shrinkwrap.json": shrinkwrap });
  expect(versionsIn((await m.fetch()).pin).a).toBe("a@1.0.0");
});

test("code that a process has started is not cleaned up under it", async () => {
  const m = await market();
  m.publish();
  await m.open(entryOf(await m.fetch())).list(signal);
  expect(deleteOldCode(m.env.LEGATO_HOME, Infinity, {})).toEqual([]);
  expect(m.trees()).toHaveLength(1);
});

test("an install outlasts a busy answer and a dropped connection, from a mirror that only npm's cafile vouches for", async () => {
  const m = await market();
  m.publish();
  const [key, cert] = [m.home.path("key.pem"), m.home.path("cert.pem")];
  const request = "req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=mirror".split(" ");
  const flags = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", cert];
  execFileSync("openssl", [...request, ...flags], { stdio: "ignore" });
  let asked = 0;
  const mirror = createServer({ key: readFileSync(key), cert: readFileSync(cert) }, async ({ url }, response) => {
    if (++asked === 1) response.writeHead(429).end();
    else if (asked === 3) response.destroy();
    else response.end(Buffer.from(await (await fetch(m.npm.url + url)).arrayBuffer()));
  }).listen(0, "127.0.0.1");
  onTestFinished(() => mirror.close().closeAllConnections());
  await once(mirror, "listening");
  const registry = `registry=https://127.0.0.1:${(mirror.address() as AddressInfo).port}\n`;
  m.home.put(".npmrc", registry);
  await expect(m.fetch()).rejects.toThrow(/certificate that is not trusted/);
  m.home.put(".npmrc", `${registry}cafile=~/cert.pem\n`);
  expect([(await m.fetch()).version, asked]).toEqual(["1.0.0", 4]);
});

test("versions are chosen to suit Node and their peers, and a server that needs another Node says so", async () => {
  const m = await market();
  for (const version of ["1.9.0", "1.10.0"]) m.npm.publish({ name: "api", version });
  m.npm.publish({ name: "plugin", peerDependencies: { api: "<1.10.0" } });
  for (const [version, node] of Object.entries({ "1.0.0": ">=18", "1.1.0": ">=22", "1.2.0": ">=999" }))
    m.npm.publish({ name: "web", version, engines: { node } });
  m.publish({}, { dependencies: { api: "^1", plugin: "1", web: "^1" }, engines: { node: ">=999" } });
  const { pin, notes } = await m.fetch();
  expect(Object.values(versionsIn(pin)).sort()).toEqual(["api@1.9.0", "notes-mcp@1.0.0", "plugin@1.0.0", "web@1.0.0"]);
  expect(notes).toEqual([expect.stringContaining("It asks for Node >=999")]);
});
