import { expect, test } from "vitest";
import { policyLayers } from "../../src/settings/index.ts";
import { temporaryFolder } from "../support/harness.ts";

const EXAMPLE = `rules:
  - { id: no-db, risk: write, path: "db/**", decision: deny, reason: Migrations go through review. }
  - { id: push, command: git push, decision: ask }
  - { id: big-refund, tool: refund, when: "args.amount > 1000.0", decision: ask, approvers: 2 }
network:
  allow: ["api.example.com"]
`;

function load(content: string | Uint8Array) {
  const folder = temporaryFolder({ "p.yaml": content });
  try {
    const [layer] = policyLayers({ from: [folder.path("p.yaml")] });
    return JSON.parse(JSON.stringify(layer).replaceAll(folder.path("p.yaml"), "p.yaml"));
  } catch (error) {
    expect(error.code).toBe("usage");
    return error.message.replaceAll(folder.path("p.yaml"), "p.yaml");
  }
}

test("a policy reads the same however it was saved", () => {
  const clean = load(EXAMPLE);
  expect(clean).toMatchObject({
    hosts: ["api.example.com"],
    rules: [{ place: "p.yaml:2" }, { command: ["git push"] }, { approvers: 2 }],
  });
  const windows = `\ufeff${EXAMPLE.replaceAll("\n", "\r\n")}`;
  const utf16 = () => Buffer.from(windows, "utf16le");
  for (const saved of [windows, utf16(), utf16().swap16(), EXAMPLE.replaceAll("\n", "\r")])
    expect(load(saved)).toEqual(clean);
});

test.each(["", "# nothing yet\n", "rules:\nnetwork:\nfiles:\ntotals:\n"])("%j is an empty policy", (text) => {
  expect(load(text)).toMatchObject({ rules: [], hide: [] });
});

const rule = (...lines: string[]) => `rules:\n  - id: a\n${lines.map((line) => `    ${line}\n`).join("")}`;
const bomb = Array.from({ length: 9 }, (_, n) => `k${n + 1}: &k${n + 1} [${`*k${n},`.repeat(9)}]`).join("\n");

test.each(
  [
    ["mode: ask\nrulez: []", ':2: unknown key "rulez". Did you mean rules?'],
    ["```yaml\nmode: ask\n```", ":1: this is a Markdown fence"],
    ["flow: text\nmode:\u00a0ask", ":2: the line has a no-break space"],
    [rule("decision: deny", "path: “db/**”"), "is in curly quotes"],
    [rule("decision: deny", "role: guest, intern"), ':4: "guest, intern" is one value'],
    ["max_rounds: 3", "Did you mean maxRounds?"],
    ["mode: readonly", ':1: mode cannot be "readonly". Did you mean read-only?'],
    ["- a", ":1: the settings must be a mapping"],
    ["mode: ask\nmode: auto", ":2: this key is already set"],
    ["rules:\n\t- id: a", ":2: the line is indented with a tab"],
    ["mode: ask\n---\nmode: auto", ":2: a second document"],
    ["rules: [\n", "not valid YAML"],
    ["search: { backend: brave, keyVariable: sk-dummy }", "and not the key"],
    [rule("decision: deny", "paths: db"), ':4: unknown key "paths". Did you mean path?'],
    [rule("decision: dney"), ':3: decision cannot be "dney". Did you mean deny?'],
    [rule("tool: x"), ":2: the rule a has no decision"],
    [`${rule("decision: ask")}  - { id: a, decision: ask }`, ":4: the id a is already used at p.yaml:2"],
    [rule("decision: allow", "path:"), ":4: path is empty"],
    [rule("decision: deny", "path: *.sql"), ":4: YAML reads a value that starts with * as an alias"],
    [rule("decision: deny", "path:", "  - ok", '  - "db/[a"'), ':6: "db/[a" has a bracket'],
    [rule("decision: deny", 'path: "db/{a"'), "has a bracket or brace"],
    [rule("decision: deny", "path: /etc"), "is not inside the workspace"],
    [rule("decision: deny", "path: a*a*a*a*a*b"), "too many wildcards"],
    [rule("decision: deny", "tool: a, b"), "Write several as a list"],
    [rule("decision: deny", "command: a | b"), ':4: "a | b" is not a command pattern'],
    [rule("decision: deny", "host: https://example.com"), "is not a host"],
    ['network: { allow: "*" }', "is not a host"],
    [rule("decision: allow", "approvers: 2"), ":4: approvers needs decision: ask"],
    [rule("decision: ask", "expires: 10"), ":4: expires must be a time such as"],
    [rule("redact: body", "when: has(args.a)"), ":4: redact cannot depend on when"],
    [rule("decision: ask", "when: args.a >"), ":4: when is not valid CEL: at column 8"],
    [rule("decision: ask", "when: !has(args.a)"), ":4: YAML reads a value that starts with ! as a tag"],
    [rule("decision: ask", "when: arg.to.all(x, x == 1)"), ":4: when has no variable arg. Did you mean args?"],
    [rule("decision: ask", "when: args.to.lower() == 'a'"), "there is no function lower()"],
    [rule("decision: ask", "when: totals.paid > 1"), "declares no total paid"],
    [rule("decision: ask", "when: paths.all(a, paths.all(b, paths.all(c, true)))"), "nests loops more than 2 deep"],
    ["totals:\n  paid: { tool: pay }", ":2: the total paid needs a window"],
    [
      rule("decision: deny", "command: wipe", "examples:", "  - command: wipe", "  - command: look"),
      ":7: this example expects deny, but the verdict is ask by mode:ask",
    ],
    [rule("decision: ask", "command: wipe", "examples: [{ command: look }]"), ":5: this example expects a to match"],
    ["examples: [{ tool: write_file, expect: ask }]", "write_file needs the argument path"],
    ["a: &a [*a]", ":1: this alias stands inside what it names"],
    [`k0: &k0 [a]\n${bomb}`, "aliases cannot be expanded"],
    [`a: ${"[".repeat(100)}${"]".repeat(100)}`, "nested more than 32 deep"],
    [`a: ${"[".repeat(20_000)}${"]".repeat(20_000)}`, "nested more than 32 deep"],
    ["#".repeat(300_000), "over the limit of 256 KB"],
    [new Uint8Array([0x89, 0x50, 0, 0, 0, 1, 2, 0]), "is not text"],
  ].map(([text, cause]) => [cause, text]),
)("a bad file is refused in one line: %s", (cause, text) => {
  const message = load(text);
  expect(message).toMatch(/^p\.yaml[: ][^\n]+$/);
  expect(message).toContain(cause);
});

test("the library's options are checked like a file", () => {
  expect(() => policyLayers({ rules: [{ id: "a", decison: "ask" }] })).toThrow(
    'policy.rules[0].decison: unknown key "decison". Did you mean decision?',
  );
  expect(() => policyLayers({ authorize: true })).toThrow("policy.authorize: authorize must be a function.");
  expect(() => policyLayers({ from: ["no-such.yaml"] })).toThrow("no-such.yaml does not exist");
});
