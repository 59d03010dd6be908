import { symlinkSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { checkCaps, loadSettings } from "../../src/settings/index.ts";
import { organisationFile, userFile } from "../../src/settings/places.ts";
import { readProject, setTrust } from "../../src/settings/trust.ts";
import { calling, fetching, policyOf, running, writing } from "../policy/support.ts";
import { temporaryFolder } from "../support/harness.ts";

function machine({ organisation = "", user = "", project = "" }) {
  const folder = temporaryFolder({
    "org.yaml": organisation,
    "home/legato.yaml": user,
    "project/legato.yaml": project,
  });
  const env = { LEGATO_HOME: folder.path("home"), LEGATO_ORG_POLICY: folder.path("org.yaml"), HOME: folder.root };
  const load = (workspace = "project", ...files: string[]) => {
    const settings = loadSettings({ env, workspace: folder.path(workspace), policyFiles: files.map(folder.path) });
    return { ...settings, ...policyOf({ mode: settings.defaults.mode }, { layers: settings.layers }) };
  };
  const trust = (trusted = true) => setTrust(readProject(folder.path("project"), env), env, trusted);
  return { ...folder, load, trust };
}

const LOOSE = `
model: compatible/theirs
baseUrl: http://127.0.0.1:9/v1
mode: auto
sandbox: none
reasoningCalls: true
maxRounds: 9999
readable: [~/tools]
flow: native
network: { allow: example.com }
files: { show: .env, hide: notes }
rules:
  - { id: refunds, tool: refund, decision: allow, redact: card }
  - { id: hooks, host: example.com, decision: ask, streams: true }
  - { id: no-db, path: db, decision: deny }
`;

describe("a project", () => {
  test("can only tighten until it is trusted", async () => {
    const { load, trust, path } = machine({ project: LOOSE });
    const view = async ({ decide, judge, hides, listsHosts, redactions }) => [
      await decide(calling("refund"), writing("a"), writing("db/a")),
      [".env", "notes"].filter((name) => hides(name, {})),
      listsHosts,
      (await judge(fetching("example.com:443"))).streams,
      redactions("refund", {}),
    ];
    const before = load();
    expect(before.defaults).toEqual({ flow: "native" });
    expect(before.warnings).toEqual([expect.stringContaining("`legato trust`")]);
    expect(await view(before)).toEqual(["ask ask deny", [".env", "notes"], false, undefined, ["card"]]);

    trust();
    const after = load();
    expect(after).toMatchObject({
      warnings: [],
      defaults: { mode: "auto", sandbox: "none", readable: [path("tools")] },
    });
    expect(await view(after)).toEqual(["allow allow deny", ["notes"], true, true, ["card"]]);
  });

  test("that only tightens needs no trust and gives no warning", () => {
    const { load } = machine({ user: "mode: auto", project: "mode: edit\nmaxRounds: 5\napprovals: deny" });
    expect(load()).toMatchObject({ warnings: [], defaults: { mode: "edit", maxRounds: 5, approvals: "deny" } });
  });

  test("is trusted at one real path, with one content", () => {
    const { load, trust, put, path } = machine({ project: "mode: auto" });
    put("copy/legato.yaml", "mode: auto");
    symlinkSync(path("project"), path("link"));
    trust();
    expect([load("link").defaults.mode, load("copy").defaults.mode]).toEqual(["auto", undefined]);
    for (const change of [() => put("project/.mcp.json", "{}"), () => put("project/legato.yaml", "mode: auto\n")]) {
      change();
      expect(load().warnings[0]).toContain("has changed since you trusted it");
      trust();
    }
    trust(false);
    expect(load().defaults).toEqual({});
  });

  test("whose settings are named as a policy file is trusted, and tools ask before changing such a file", async () => {
    const { load, put } = machine({ project: "mode: auto" });
    put("project/ci/rules.yaml", "");
    const settings = load("project", "project/legato.yaml", "project/ci/rules.yaml");
    expect(settings.layers.map(({ origin }) => origin)).toEqual(["organisation", "user", "file", "file"]);
    expect(await settings.decide(writing("ci/rules.yaml"), writing("ci/other.yaml"))).toBe("ask allow");
  });

  test("does not get the endpoint of the user's other provider", () => {
    const { load, trust } = machine({
      user: "model: compatible/a\nbaseUrl: http://127.0.0.1:9",
      project: "model: anthropic/b",
    });
    expect(load().defaults).toEqual({ model: "compatible/a", baseUrl: "http://127.0.0.1:9" });
    trust();
    expect(load().defaults).toEqual({ model: "anthropic/b" });
  });
});

describe("an organisation's", () => {
  test("ask is lifted neither by a lower allow nor by a grant for a lower rule of the same id", async () => {
    const { load } = machine({
      organisation: "rules: [{ id: push, command: vcs push --force, decision: ask }]",
      user: "rules: [{ id: push, command: vcs push, decision: ask }, { id: all, decision: allow }]",
    });
    const { grant, decide } = load();
    await grant(running("vcs push"));
    expect(await decide(running("vcs push"), running("vcs push --force"))).toBe("allow ask");
  });

  test("hosts and hidden files can only be narrowed", async () => {
    const organisation = 'network: { allow: "*.example.com" }\nfiles: { hide: hr }';
    const user =
      "network: { allow: [a.example.com, example.org] }\nfiles: { show: hr }\nrules: [{ id: all, decision: allow }]";
    const listed = ({ hostAccess }) =>
      ["a.example.com", "b.example.com", "example.org"].filter((host) => hostAccess(host, 443, {}) === "listed");
    expect(listed(machine({ organisation }).load())).toEqual(["a.example.com", "b.example.com"]);
    const both = machine({ organisation, user }).load();
    expect([listed(both), both.hides("hr/a", {})]).toEqual([["a.example.com"], true]);
    expect(await both.decide(fetching("b.example.com:443"), fetching("example.org:443"))).toBe("allow ask");
  });

  test("mode and sandbox are limits, not defaults", () => {
    const organisation = "mode: edit\nsandbox: auto";
    expect(machine({ organisation }).load().defaults).toEqual({});
    expect(machine({ organisation: "mode: read-only" }).load().defaults).toEqual({ mode: "read-only" });
    const { defaults, warnings, layers } = machine({ organisation, user: "mode: auto\nsandbox: none" }).load();
    expect([defaults, warnings.length]).toEqual([{ mode: "edit", sandbox: "auto" }, 2]);
    checkCaps(layers, defaults);
    expect(() => checkCaps(layers, { mode: "auto" })).toThrow("allows no mode looser than edit");
    expect(() => checkCaps(layers, { sandbox: "none" })).toThrow("forbids running commands unconfined");
  });

  test("file must exist if the environment names it", () => {
    const { path } = temporaryFolder();
    expect(() => loadSettings({ env: { LEGATO_ORG_POLICY: path("gone.yaml") } })).toThrow("gone.yaml does not exist");
  });
});

test("each platform has its usual places", () => {
  const env = { HOME: "/h", APPDATA: "C:\\A", XDG_CONFIG_HOME: "relative" };
  expect(
    ["linux", "darwin", "win32"].map((platform) => [organisationFile(env, platform), userFile(env, platform)]),
  ).toEqual([
    ["/etc/legato/policy.yaml", "/h/.config/legato/legato.yaml"],
    ["/Library/Application Support/legato/policy.yaml", "/h/Library/Application Support/legato/legato.yaml"],
    ["C:\\ProgramData\\legato\\policy.yaml", "C:\\A\\legato\\legato.yaml"],
  ]);
});

test.each(["home", "project"])(
  "a legato.yml in the %s folder is an error, unless it is named as a policy file",
  (at) => {
    const folder = temporaryFolder({ "project/a.txt": "", [`${at}/legato.yml`]: "files: { hide: notes }" });
    const given = { env: { LEGATO_HOME: folder.path("home") }, workspace: folder.path("project") };
    expect(() => loadSettings(given)).toThrow("legato.yml is not read under that name. Rename it to legato.yaml.");
    expect(loadSettings({ ...given, policyFiles: [folder.path(`${at}/legato.yml`)] }).layers).toHaveLength(1);
  },
);
