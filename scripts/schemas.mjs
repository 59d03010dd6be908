// Writes the schemas of the API's answers from `Answers` in src/server/api.ts. With --check it only compares.
import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { createGenerator } from "ts-json-schema-generator";

const pathOf = (name) => fileURLToPath(new URL(`../${name}`, import.meta.url));
const TARGET = "src/server/http/answers.json";

const { properties, definitions } = createGenerator({
  path: pathOf("src/server/api.ts"),
  tsconfig: pathOf("tsconfig.json"),
  skipTypeCheck: true,
  topRef: false,
  // An answer may gain fields, so a client that checks it must allow them.
  additionalProperties: true,
}).createSchema("Answers");

const schemas = { ...definitions };
for (const [name, schema] of Object.entries(properties)) {
  if (schema.$ref === `#/definitions/${name}`) continue;
  if (name in definitions) throw new Error(`An answer and another type are both named ${name}. Rename one.`);
  schemas[name] = schema;
}
const sorted = Object.fromEntries(Object.entries(schemas).sort(([a], [b]) => (a < b ? -1 : 1)));
const text = JSON.stringify(sorted).replaceAll('"#/definitions/', '"#/components/schemas/');

if (!process.argv.includes("--check")) {
  writeFileSync(pathOf(TARGET), text);
  const biome = pathOf("node_modules/@biomejs/biome/bin/biome");
  execFileSync(process.execPath, [biome, "format", "--write", TARGET], { cwd: pathOf("") });
} else if (JSON.stringify(JSON.parse(readFileSync(pathOf(TARGET), "utf8"))) !== text) {
  console.error(`${TARGET} is stale. Run: node scripts/schemas.mjs`);
  process.exitCode = 1;
}
