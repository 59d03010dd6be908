import { expect, test } from "vitest";
import { harness } from "../support/harness.ts";

const files = {
  "AGENTS.md": "Write in French.",
  ".agents/skills/release/SKILL.md": "---\nname: release\ndescription: Cut a release.\n---\nTag the commit.",
  ".agents/skills/release/notes.md": "Private notes.",
  ".agents/skills/broken/SKILL.md": "No front matter.",
};
const load = (args: object) => [{ call: "load_skill", args }];

test("a run is given the instructions, loads a skill on demand, and warns of a broken one", async () => {
  const { run, provider, told } = await harness([load({ name: "release" }), "Done."], { files, guidance: true });
  const { outcomes, events } = await run();
  expect(provider.requests[0].raw).toMatch(/Write in French\..*release: Cut a release\./);
  expect(provider.requests[0].raw).not.toContain("Tag the commit.");
  expect(outcomes).toEqual(["ok"]);
  expect(told(1)).toContain("Tag the commit.");
  expect(JSON.stringify(events)).toContain("broken/SKILL.md is left out");
});

test("a rule about a path holds for a skill's file", async () => {
  const policy = { rules: [{ id: "notes", path: "**/notes.md", decision: "deny" }] };
  const replies = [load({ name: "release", file: "notes.md" }), "Done."];
  const { run, told } = await harness(replies, { files, guidance: true, policy });
  expect((await run()).outcomes).toEqual(["denied"]);
  expect(told(1)).not.toContain("Private notes.");
});

test("the instructions and skills that policy hides from a run stay out of its prompt, and the user is told", async () => {
  const rule = { id: "staff", path: ["AGENTS.md", "release"], decision: "deny", when: "!context.isStaff" };
  const { run, provider } = await harness(["Done.", "Done."], { files, guidance: true, policy: { rules: [rule] } });
  const { events } = await run("Go.", { context: { isStaff: false } });
  expect(provider.requests[0].raw).not.toMatch(/French|Cut a release/);
  expect(JSON.stringify(events)).toContain("AGENTS.md is left out: policy hides it");
  await run("Go.", { context: { isStaff: true } });
  expect(provider.requests[1].raw).toMatch(/French.*Cut a release/);
});

test("the library reads nothing unless asked", async () => {
  const { run, provider } = await harness(["Done."], { files });
  await run();
  expect(provider.requests[0].raw).not.toMatch(/French|load_skill/);
});
