// A document of many files, written in one request. Usage: node examples/long-document.mjs [folder]
import { mkdtempSync, readdirSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createRuntime, sqliteStore } from "legato-runtime";
import { modelOr } from "./model.mjs";

const TOPICS = ["Soil", "Seeds", "Water", "Light", "Pests", "Harvest"];
const write = (path, text) => `<act:write_file path="guide/${path}">\n${text}\n</act:write_file>\n`;
const { model, close } = await modelOr([
  [
    ...TOPICS.map((topic, index) =>
      write(`${index + 1}.md`, `# ${topic}\n\n${`A paragraph about ${topic}.\n`.repeat(80)}`),
    ),
    write("contents.md", TOPICS.map((topic, index) => `- [${topic}](${index + 1}.md)`).join("\n")),
    "The guide is in guide/.",
  ],
]);

const workspace = process.argv[2] ?? mkdtempSync(join(tmpdir(), "legato-guide-"));
const store = sqliteStore(":memory:");
const runtime = createRuntime({
  model,
  store,
  workspace,
  policy: { mode: "edit", rules: [{ id: "no-commands", risk: "execute", decision: "deny" }] },
  limits: { maxTokens: 200_000 },
});

const run = runtime.run(
  `Write a gardening guide into guide/: a chapter each on ${TOPICS.join(", ")}, and contents.md.`,
);
for await (const event of run) if (event.type === "call.settled") console.log(`${event.target}: ${event.summary}`);
const { rounds, saved } = await run.result;
console.log(`${readdirSync(join(workspace, "guide")).length} files in ${workspace}`);
console.log(`Requests: ${rounds}. One call a round would have taken ${saved.oneCallARound.requests} more.`);

await runtime.close();
await Promise.all([store.close(), close()]);
