import { PassThrough } from "node:stream";
import { expect, test } from "vitest";
import type { Host } from "../../src/cli/host.ts";
import { askInputs, type InputFlags } from "../../src/cli/tool-inputs.ts";
import type { Input } from "../../src/tools/lock/installer.ts";
import { SecretStore } from "../../src/tools/lock/secrets.ts";
import { temporaryFolder } from "../support/harness.ts";

const INPUTS: Input[] = [
  { name: "port", secret: false, required: false, format: "number", default: "80" },
  { name: "folder", secret: false, required: true, format: "filepath", repeated: true, default: "/" },
  { name: "OPENAI_API_KEY", secret: true, required: true, description: "A key.\u001b[2J" },
];

function asking(flags: InputFlags, isTTY: boolean) {
  const home = temporaryFolder({ "project/docs/a.txt": "", "notes/b.txt": "" });
  const [stdin, stderr] = [0, 1].map(() => Object.assign(new PassThrough(), { isTTY, setRawMode() {} }));
  const screen = { text: "" };
  stderr.on("data", (chunk) => {
    screen.text += chunk;
  });
  const env = { HOME: home.root, OPENAI_API_KEY: "dummy-own-key", NO_COLOR: "1" };
  const host = { env, stdin, stderr, stdout: stderr } as unknown as Host;
  return { stdin, screen, answers: askInputs(host, { root: home.path("project"), inputs: INPUTS, flags }) };
}

test("a terminal asks again for a wrong value, offers the user's own key only by a question, and shows no secret", async () => {
  const { stdin, screen, answers } = asking({}, true);
  const dialogue = [
    ["port (Enter for 80)", "many"],
    ["port (Enter for 80)", ""],
    ["folder (a path", "docs"],
    ["another", "../notes"],
    ["another", ""],
    ["OPENAI_API_KEY of your environment?", ""],
    ["secret, not shown", "dummy-typed"],
  ];
  for (const [prompt, typed] of dialogue) {
    await expect.poll(() => screen.text.split("\n").at(-1), { timeout: 30_000 }).toContain(prompt);
    stdin.write(`${typed}\r`);
    await new Promise(setImmediate);
  }
  const paths = ["./docs", "~/notes"];
  expect(await answers).toEqual({
    settings: { port: "80", folder: paths },
    secrets: { OPENAI_API_KEY: "dummy-typed" },
    paths,
  });
  expect(screen.text).toContain("must be a number");
  for (const hidden of ["dummy", "\u001b[2J"]) expect(screen.text).not.toContain(hidden);
});

test.each<[InputFlags, RegExp]>([
  [{}, /needs folder, OPENAI_API_KEY\. Add --set folder=<path> --secret OPENAI_API_KEY/],
  [{ set: ["prot=1"] }, /no setting prot\. Did you mean/],
  [{ set: ["folder=none"] }, /none does not exist/],
  [{ set: ["OPENAI_API_KEY=dummy-typed"] }, /^OPENAI_API_KEY is a secret(?!.*dummy)/],
])("without a terminal, %j gets one line", (flags, line) => expect(asking(flags, false).answers).rejects.toThrow(line));

test("a saved secret goes to no other project, publisher or host, and is forgotten with its entry", () => {
  const { root, path } = temporaryFolder();
  const store = new SecretStore(root, path("one"));
  const grant = { read: [], write: [], hosts: [], secrets: ["KEY"] };
  const pin = { registry: "https://registry.example", package: "notes" };
  const entry = { kind: "registry" as const, name: "notes", origin: "com.example/notes", grant, pin };
  store.save(entry, { KEY: "Bearer dummy-key", OLD: "dummy-old" });
  expect(store.read(entry)).toEqual({ KEY: "Bearer dummy-key" });
  const changes = [
    { origin: "com.other/notes" },
    { pin: { ...pin, registry: "https://other.example" } },
    { pin: { ...pin, package: "other" } },
    { grant: { ...grant, hosts: ["other.example"] } },
  ];
  for (const change of changes) expect(store.read({ ...entry, ...change })).toEqual({});
  expect(new SecretStore(root, path("two")).read(entry)).toEqual({});
  expect(store.toMask()).toEqual({ "notes.KEY": "dummy-key", "notes.OLD": "dummy-old" });
  store.forget("notes");
  expect(store.toMask()).toEqual({});
});
