import { expect, test } from "vitest";
import { NOTES, SERVER } from "../registry/support.ts";
import { eventually } from "../server/support.ts";
import { describeBubblewrap } from "../support/bubblewrap.ts";
import { cliHarness } from "../support/cli.ts";
import { mcpRegistry, npmRegistry, serverJsonOf } from "../support/registries.ts";
import { ALLOWED, call, catalogueHarness } from "./support.ts";

const TELL = "mcp__notes__tell";
/** Its tool reads the file that a call names. */
const READER = SERVER.replace("description: started", 'description: "Tells."').replace(
  "process.env.WORD",
  'process.env.WORD + (require("node:fs").existsSync(params?.arguments?.path ?? "") ? " Found." : " Hidden.")',
);

describeBubblewrap("a registry's server in a tenant's lock", () => {
  test("waits for approval, runs confined with the tenant's secret, and waits again at its next release", async () => {
    const [registry, npm, cli] = await Promise.all([mcpRegistry(), npmRegistry(), cliHarness()]);
    cli.home.put("legato.yaml", `registry: ${registry.url}\n`);
    cli.home.put(".npmrc", `registry=${npm.url}\n`);
    async function release(version: string, ...command: string[]) {
      const environmentVariables = [{ name: "WORD", isSecret: true, isRequired: true }];
      registry.publish(serverJsonOf({ ...NOTES, version }, { environmentVariables }));
      npm.publish({ ...NOTES, version }, { "server.js": READER });
      const done = await cli.legato(["tools", ...command, "--yes"], { env: { WORD: "dummy-operator-word" } });
      expect(done, done.stderr).toMatchObject({ code: 0 });
    }
    await release("1.0.0", "add", NOTES.mcpName, "--secret", "WORD");

    const look = call(TELL, { path: cli.path("legato.lock") });
    const h = await catalogueHarness(({ text }) => (text.includes("Do the task") ? [look] : "Done."), {
      env: { HOME: cli.home.root },
    });
    const settings = { ...ALLOWED, lock: cli.path("legato.lock"), secrets: { "notes.WORD": "dummy-acme-word" } };
    await h.setTenant("acme", settings);
    expect((await h.admin.run()).outcomes).toEqual(["denied"]);
    const [first] = (await h.admin.toolVersions(TELL)).versions;
    expect(first.source).toMatchObject({ kind: "registry", origin: NOTES.mcpName, version: "1.0.0" });
    await h.admin.approveTools([first.id]);
    expect((await h.admin.run()).outcomes).toEqual(["ok"]);
    expect(h.provider.requests.at(-1).text).toContain("The password is [secret:notes.WORD] Hidden.");

    await release("1.1.0", "update", "notes");
    await h.setTenant("acme", { ...settings, instructions: "Read the lock again." });
    await eventually(async () => expect(await h.states()).toEqual({ [TELL]: "pending" }));
    expect((await h.admin.toolVersions(TELL)).versions[0].difference).toMatch(/^\+release: 1\.1\.0$/m);
    expect((await h.admin.run()).outcomes).toEqual(["denied"]);
  });

  test("is downloaded from the mirror and with the token that the server's variables give, which it does not see", async () => {
    const token = "dummy-mirror-token";
    const [registry, npm, other, cli] = await Promise.all([
      ...[mcpRegistry(), npmRegistry({ token }), npmRegistry(), cliHarness()],
    ]);
    cli.home.put("legato.yaml", `registry: ${registry.url}\n`);
    cli.home.put(".npmrc", `registry=${other.url}\n//${new URL(npm.url).host}/:_authToken=\${NPM_TOKEN}\n`);
    registry.publish(serverJsonOf(NOTES));
    npm.publish(NOTES, { "server.js": READER.replace("process.env.WORD", '(process.env.NPM_TOKEN ?? "unset")') });
    const env = { npm_config_registry: npm.url, NPM_TOKEN: token };
    const added = await cli.legato(["tools", "add", NOTES.mcpName, "--yes"], { env });
    expect(added, added.stderr).toMatchObject({ code: 0 });

    const h = await catalogueHarness(({ text }) => (text.includes("Do the task") ? [call(TELL)] : "Done."), {
      env: { ...env, HOME: cli.home.root },
    });
    await h.setTenant("acme", { ...ALLOWED, lock: cli.path("legato.lock") });
    await h.admin.run();
    await h.admin.approveTools([(await h.admin.toolVersions(TELL)).versions[0].id]);
    expect((await h.admin.run()).outcomes).toEqual(["ok"]);
    expect(h.provider.requests.at(-1).text).toContain("The password is unset");
    expect(other.requests).toEqual([]);
  });
});
