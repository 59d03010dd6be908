import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { OFFERS } from "../src/cli/interactive/setup.ts";
import { createModel } from "../src/index.ts";
import { PRESETS } from "../src/providers/presets.ts";
import { knownPrice } from "../src/providers/prices.ts";
import { registries } from "./lock/support.ts";
import { CLI, cliHarness } from "./support/cli.ts";
import { write } from "./support/harness.ts";

const root = join(import.meta.dirname, "..");
const textOf = (path: string) => readFileSync(join(root, path), "utf8");

/** Installing has its tests in `test/package`, and a bare `legato`, which needs a terminal, in `test/interactive`. */
function commandsIn(page: string): string[] {
  const blocks = [...textOf(page).matchAll(/^```sh\n(.*?)^```/gms)].flatMap(([, block]) => block.split("\n"));
  return blocks.filter((line) => /^legato +[^ #]/.test(line));
}

test.each(["README.md", "docs/quick-start.zh.md"])("the commands of %s work as they are written", async (page) => {
  const h = await cliHarness([`${write("novel/01.md", "One\n")}Written.`], { files: { "docs/a.md": "" } });
  const market = await registries();
  market.publish("1.0.0", undefined, {}, "io.github.acme/notes");
  const keys = Object.fromEntries(PRESETS.map(({ keyVariables }) => [keyVariables[0], "dummy-key"]));
  const env = { ...keys, ...market.env, LEGATO_BASE_URL: h.provider.url, NODE: process.execPath, CLI };
  const commands = commandsIn(page);
  expect(commands.map((line) => line.split(" ")[1])).toEqual(expect.arrayContaining(["demo", "run", "show"]));

  let session = "";
  for (const line of commands) {
    // The registry is on loopback, and there is no terminal to answer in.
    const answers = line.startsWith("legato tools add") ? ["--yes", "--unconfined"] : [];
    const flags = line.startsWith("legato tools") ? [...market.flag, ...answers] : [];
    const script = `legato() { "$NODE" "$CLI" "$@" ${flags.join(" ")}; }; ${line.replace("<会话>", session)}`;
    const { code, stdout, stderr } = await h.legato([], { command: ["sh", "-c", script], env });
    expect(code, `${line}\n${stderr}`).toBe(0);
    if (line.startsWith("legato show")) expect(stdout).toContain("novel/01.md");
    if (!line.startsWith("legato run")) continue;
    expect(h.read("novel/01.md")).toBe("One\n");
    session = /session (\w+)/.exec(stderr)?.[1] ?? "";
  }
});

describe("each model that Legato names to its users", () => {
  /** Their prices stay in the table, for the sessions that used them. */
  const RETIRED = /\/(deepseek-(chat|reasoner)|gpt-5(-mini|-nano)?)$/;
  const hosted = PRESETS.filter(({ keyOptional }) => !keyOptional).map(({ name }) => name);
  const MODEL = new RegExp(
    String.raw`(?<![\w/@.-])(?:${hosted.join("|")})/(?:\w+/)?(?:claude|gpt|o\d|gemini|deepseek|glm|kimi|qwen)[\w.*-]*[\w*]`,
    "g",
  );
  const files = execFileSync(
    "git",
    ["ls-files", ":!test", ":!CHANGELOG.md", ":!*.png", ":!src/cli/interactive/setup.ts"],
    {
      cwd: root,
      encoding: "utf8",
    },
  );
  const written = files
    .trim()
    .split("\n")
    .flatMap((path) => textOf(path).match(MODEL) ?? []);
  const offered = Object.entries(OFFERS).flatMap(([provider, { model }]) => (model ? `${provider}/${model}` : []));
  const named = [...new Set([...written, ...offered])].filter((id) => !id.includes("*"));

  test("is found", () => {
    expect(written).toContain(/-m (\S+)/.exec(textOf("README.md"))?.[1]);
  });

  test.each(named)("%s is current, and has a price and a window", (id) => {
    expect(id).not.toMatch(RETIRED);
    expect(knownPrice(id)).toBeDefined();
    expect(createModel(id, { apiKey: "dummy", env: {} }).contextWindow).toBeGreaterThan(0);
  });
});
