import { expect, test } from "vitest";
import { saveKey, withSavedKeys } from "../../src/settings/saved-keys.ts";
import { cliHarness } from "../support/cli.ts";
import { temporaryFolder } from "../support/harness.ts";

const KEY = "saved-dummy-key-0123456789";

test("without a terminal, bare legato runs its prompt or stdin, or prints help", async () => {
  const h = await cliHarness(["One.", "Two."]);
  expect(await h.legato([...h.model, "run the tests"])).toMatchObject({ code: 0, stdout: "One.\n" });
  expect(await h.legato([...h.model, "-c"], { input: "From a pipe" })).toMatchObject({ code: 0, stdout: "Two.\n" });
  expect(h.provider.requests[1].raw).toMatch(/run the tests.*From a pipe/);
  expect(await h.legato([])).toMatchObject({ code: 0, stdout: expect.stringContaining("Examples:") });
});

test("a mistyped or misplaced command is never sent to a model", async () => {
  const h = await cliHarness();
  const [typo, misplaced] = await Promise.all(["rnu", "run"].map((word) => h.legato([...h.model, word, "Go."])));
  expect(typo).toMatchObject({ code: 2, stderr: expect.stringContaining("Did you mean run?") });
  expect(misplaced).toMatchObject({ code: 2, stderr: expect.stringContaining("put run before its flags") });
  expect(h.provider.requests).toEqual([]);
});

test.each(["20.19.5", "21.7.0", "22.12.0"])(
  "Node %s gets one line, before any of Legato is loaded",
  async (version) => {
    const h = await cliHarness([], {
      files: { "old.cjs": `Object.defineProperty(process.versions, "node", { value: "${version}" });` },
    });
    const ended = await h.legato(["--version"], { env: { NODE_OPTIONS: "--require ./old.cjs" } });
    expect(ended).toMatchObject({
      code: 2,
      stdout: "",
      stderr: expect.stringMatching(new RegExp(`^legato: Node ${version} .*nodejs\\.org.*\\n$`)),
    });
  },
);

test("a saved key is used, is out of the tools' reach, and is masked", async () => {
  const calls = [
    { call: "read_file", args: { path: "state/credentials.json" } },
    { call: "read_file", args: { path: "copy.txt" } },
    { call: "run_command", args: { command: "cat state/cred*; env" } },
  ];
  const h = await cliHarness([calls, "Done."], { files: { "copy.txt": KEY } });
  const env = { LEGATO_HOME: h.path("state") };
  await saveKey(env, "LEGATO_API_KEY", KEY);
  const { stdout, outcomes } = await h.legato(["run", ...h.model, "--json", "--mode", "auto", "Go."], { env });
  expect(h.provider.requests[0].headers.authorization).toBe(`Bearer ${KEY}`);
  expect(outcomes().filter((outcome) => outcome === "denied").length).toBeGreaterThan(0);
  expect(h.told(1).match(/\[secret:LEGATO_API_KEY\]/g)).toHaveLength(1);
  expect(stdout + h.told(1)).not.toContain(KEY);
});

test("the environment wins over a saved key, under any of the provider's names", async () => {
  const env = { LEGATO_HOME: temporaryFolder().root, GOOGLE_API_KEY: "mine", OPENAI_API_KEY: "" };
  for (const name of ["GEMINI_API_KEY", "OPENAI_API_KEY"]) await saveKey(env, name, KEY);
  const all = await withSavedKeys(env);
  expect(all).toMatchObject({ ...env, OPENAI_API_KEY: KEY, LEGATO_SAVED_GEMINI_API_KEY: KEY });
  expect(all).not.toHaveProperty("GEMINI_API_KEY");
});

test("a key that is refused is traced to the file that holds it, or to its variable", async () => {
  const refusal = { status: 401, body: { error: { message: "Wrong key" } } };
  const h = await cliHarness([refusal, refusal]);
  await saveKey({ LEGATO_HOME: h.home.root }, "LEGATO_API_KEY", KEY);
  const run = async (env = {}) => (await h.legato(["run", ...h.model, "Go."], { env })).stderr;
  expect(await run()).toContain(`Check the key in ${h.home.path("credentials.json")}.`);
  expect(await run({ LEGATO_API_KEY: "dummy-key" })).toContain("Check the key in LEGATO_API_KEY.");
});

test("a damaged file of keys is named, not quoted, and stops no command that needs none", async () => {
  const h = await cliHarness();
  h.home.put("credentials.json", `{"OPENAI_API_KEY": ${KEY}`);
  const { code, stderr } = await h.legato(["sessions"]);
  expect([code, stderr.includes(KEY)]).toEqual([0, false]);
  expect(stderr).toContain("credentials.json is not a JSON object of keys");
  h.home.put("credentials.json", Buffer.from(`\ufeff{"OPENAI_API_KEY": "${KEY}"}\r\n`, "utf16le"));
  expect((await withSavedKeys({ LEGATO_HOME: h.home.root }))?.OPENAI_API_KEY).toBe(KEY);
});
