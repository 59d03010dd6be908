import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { Ajv } from "ajv";
import { expect, test } from "vitest";
import { parse } from "yaml";
import schema from "../../legato.schema.json" with { type: "json" };
import { policyLayers } from "../../src/settings/index.ts";
import { temporaryFolder } from "../support/harness.ts";

const root = join(import.meta.dirname, "../..");
const fitsSchema = new Ajv({ allowUnionTypes: true }).compile(schema);

function problemWith(settings: unknown): string | undefined {
  const folder = temporaryFolder({ "legato.yaml": JSON.stringify(settings) });
  try {
    policyLayers({ from: folder.path("legato.yaml") });
    return undefined;
  } catch (error) {
    return error.message;
  }
}

const { properties, definitions } = schema;
const STRANGER = { zzzzzzzzzzzzzzzzzzzzzzzz: 1 };

test.each([
  ["the file", schema, STRANGER],
  ["a rule", definitions.rule, { rules: [STRANGER] }],
  ["an example", definitions.example, { examples: [STRANGER] }],
  ["a total", properties.totals.additionalProperties, { totals: { paid: STRANGER } }],
  ["budgets", properties.budgets, { budgets: STRANGER }],
  ["a budget", definitions.budget, { budgets: { run: STRANGER } }],
  ["a day's budget", properties.budgets.properties.day, { budgets: { day: STRANGER } }],
  ["a price", properties.prices.additionalProperties, { prices: { "a/b": STRANGER } }],
  ["an MCP tool", properties.mcpTools.additionalProperties, { mcpTools: { "*": STRANGER } }],
  ["search", properties.search, { search: STRANGER }],
  ["files", properties.files, { files: STRANGER }],
  ["network", properties.network, { network: STRANGER }],
])("the schema gives %s the keys that Legato reads", (_name, described, settings) => {
  const [, known] = /Use one of: (.*)\.$/.exec(problemWith(settings));
  expect(Object.keys(described.properties).sort()).toEqual(known.split(", ").sort());
  expect(fitsSchema(settings)).toBe(false);
});

test.each(["flow", "mode", "sandbox", "approvals", "reasoningEffort"])(
  "the schema gives %s the choices that Legato takes",
  (key) => {
    expect(problemWith({ [key]: "zzzzzzzzzzzz" })).toContain(`Use one of: ${properties[key].enum.join(", ")}.`);
  },
);

test("every example, and every piece of settings in the manual that Legato accepts, fits the schema", () => {
  const textsIn = (folder: string, ending: string) =>
    readdirSync(join(root, folder))
      .filter((name) => name.endsWith(ending))
      .map((name) => readFileSync(join(root, folder, name), "utf8"));
  const quoted = textsIn("docs", ".md").flatMap((page) =>
    [...page.matchAll(/```yaml\n(.*?)```/gs)].map(([, text]) => text),
  );
  const accepted = [...textsIn("examples/policies", ".yaml"), ...quoted]
    .map((text) => parse(text))
    .filter((one) => !problemWith(one));
  expect(accepted.length).toBeGreaterThan(10);
  expect(accepted.filter((settings) => !fitsSchema(settings))).toEqual([]);
});
