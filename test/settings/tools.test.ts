import { expect, test } from "vitest";
import { defaultsOf, loadSettings, policyLayers } from "../../src/settings/index.ts";
import { readProject, setTrust } from "../../src/settings/trust.ts";
import { temporaryFolder } from "../support/harness.ts";

function load({ organisation = "", user = "", project = "", trusted = false }) {
  const folder = temporaryFolder({ "org.yaml": organisation, "home/legato.yaml": user, "p/legato.yaml": project });
  const env = { LEGATO_HOME: folder.path("home"), LEGATO_ORG_POLICY: folder.path("org.yaml") };
  setTrust(readProject(folder.path("p"), env), env, trusted);
  return loadSettings({ env, workspace: folder.path("p") });
}

const WIKI = { kind: "mcp", name: "wiki", url: "https://wiki.example.com/mcp", tokenVariable: "WIKI_TOKEN" };
const EVERYTHING = {
  contextWindow: 32_000,
  fallback: ["openrouter/acme/large"],
  reasoningEffort: "max",
  providerTools: ["web_search", { kind: "code_execution", callsTools: true }, WIKI],
  mcpTools: { "mcp__notes__*": { risk: "read", body: ["text"], outputPolicy: { maxChars: 10 } } },
};

test("a project chooses models and tools only once it is trusted", () => {
  const project = JSON.stringify(EVERYTHING);
  const untrusted = load({ project });
  expect(untrusted.defaults).toEqual({});
  for (const key of Object.keys(EVERYTHING)) expect(untrusted.warnings[0]).toContain(key);
  expect(load({ project, trusted: true }).defaults).toEqual({
    ...EVERYTHING,
    providerTools: [{ kind: "web_search" }, ...EVERYTHING.providerTools.slice(1)],
  });
});

test("an untrusted project may switch things off", () => {
  const off = { fallback: [], reasoningEffort: "low", providerTools: [], mcpTools: { "*": { enabled: false } } };
  const { defaults, warnings } = load({ user: JSON.stringify(EVERYTHING), project: JSON.stringify(off) });
  expect(defaults).toMatchObject(off);
  expect(warnings).toEqual([]);
});

test("the organisation's provider tools are a cap, and enable nothing", () => {
  const organisation = `providerTools: [web_search, code_execution, { kind: mcp, name: wiki, url: "https://other.example.com" }]`;
  expect(load({ organisation }).defaults.providerTools).toBeUndefined();
  const { defaults, warnings, layers } = load({ organisation, user: JSON.stringify(EVERYTHING) });
  expect(defaults.providerTools).toEqual([{ kind: "web_search" }]);
  expect(warnings).toEqual([expect.stringContaining("callsTools"), expect.stringContaining("wiki.example.com")]);
  const options = policyLayers({ providerTools: ["code_execution", WIKI] });
  expect(defaultsOf([...layers, ...options]).providerTools).toEqual([{ kind: "code_execution" }]);
});

test("MCP tool settings merge across layers, field by field", () => {
  const { defaults } = load({
    user: "mcpTools: { mcp__a__b: { risk: read, timeoutMs: 5, outputPolicy: { maxChars: 9 } }, mcp__c__*: { enabled: false } }",
    project: "mcpTools: { mcp__a__b: { risk: write, outputPolicy: { modelSummary: full } } }",
    trusted: true,
  });
  expect(defaults.mcpTools).toEqual({
    mcp__a__b: { risk: "write", timeoutMs: 5, outputPolicy: { maxChars: 9, modelSummary: "full" } },
    "mcp__c__*": { enabled: false },
  });
});

test("an untrusted project cannot reorder the user's globs", () => {
  const user = 'mcpTools: { "mcp__*": { risk: read }, "mcp__db__*": { risk: critical } }';
  const { defaults } = load({ user, project: 'mcpTools: { "mcp__*": { enabled: false } }' });
  expect(Object.keys(defaults.mcpTools)).toEqual(["mcp__*", "mcp__db__*"]);
});

test.each([
  ["fallback: [large]", "is not provider/model"],
  ["contextWindow: 32k", "a whole number"],
  ["providerTools: [websearch]", "Did you mean web_search?"],
  ["providerTools: [mcp]", "kind: mcp, name"],
  ["providerTools: [web_search, web_search]", "already in providerTools"],
  ['providerTools: [{ kind: mcp, name: a, url: "https://a.example", tokenVariable: sk-dummy }]', "and not the key"],
  ["mcpTools: { search: { risk: read } }", "mcp__server__tool"],
  ["mcpTools: { mcp__a__b: { recovery: reconcile } }", "repeat, never"],
])("%s is refused", (user, cause) => {
  expect(() => load({ user })).toThrow(cause);
});

test("a list under policy.files points to policy.from", () => {
  expect(() => policyLayers({ files: ["policy.yaml"] })).toThrow("Name policy files in from");
});
