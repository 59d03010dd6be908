import { readdirSync, readFileSync } from "node:fs";
import { join, posix } from "node:path";
import ts from "typescript";
import { expect, test } from "vitest";

const root = join(import.meta.dirname, "..");

/** The rows of a folder table in the manual, from the top: the manual itself is what is checked. */
const rowsUnder = (heading: string) =>
  (readFileSync(join(root, "docs/internals/architecture.md"), "utf8").split(`## ${heading}`)[1] ?? "")
    .split("\n## ")[0]
    .split("\n")
    .filter((row) => row.startsWith("| `"))
    .map((row) => [...row.split("|")[1].matchAll(/`([^`/]+)\/?`/g)].map(([, name]) => name));
const ORDER = rowsUnder("Folders");
/** The files directly in core/ come last. */
const CORE_ORDER = [...rowsUnder("Inside the core").flat(), ""];

/** A path under src/ or console/, with its nodes and what it imports. Own files are named from the project's root. */
function parse(path: string, text: string) {
  const file = ts.createSourceFile(path, text, ts.ScriptTarget.Latest, true);
  const nodes: ts.Node[] = [];
  const collect = (node: ts.Node) => {
    nodes.push(node);
    ts.forEachChild(node, collect);
  };
  collect(file);
  const imports = nodes.flatMap((node) => {
    const [name, typesOnly] = importIn(node) ?? [];
    if (!name || !ts.isStringLiteralLike(name)) return [];
    const isOwn = name.text.startsWith(".");
    return { target: isOwn ? posix.join(posix.dirname(path), name.text) : name.text, isOwn, typesOnly };
  });
  return { path, folder: folderOf(path), file, nodes, imports };
}
type Source = ReturnType<typeof parse>;

function importIn(node: ts.Node): [name: ts.Node | undefined, typesOnly: boolean] | undefined {
  if (ts.isImportDeclaration(node)) return [node.moduleSpecifier, node.importClause?.isTypeOnly ?? false];
  if (ts.isExportDeclaration(node)) return [node.moduleSpecifier, node.isTypeOnly];
  if (ts.isImportTypeNode(node) && ts.isLiteralTypeNode(node.argument)) return [node.argument.literal, true];
  const loads = ts.isCallExpression(node) && /^(import|require|createRequire\(.*\))$/.test(node.expression.getText());
  return loads ? [node.arguments[0], false] : undefined;
}

const folderOf = (path: string) => (path.startsWith("src/") ? path.split("/")[1] : path.split("/")[0]);
const rowOf = (folder: string) => ORDER.findIndex((names) => names.includes(folder));

const sources = ["src", "console/src"].flatMap((top) =>
  readdirSync(join(root, top), { recursive: true, encoding: "utf8" })
    .filter((name) => /\.tsx?$/.test(name))
    .map((name) => parse(`${top}/${name.replaceAll("\\", "/")}`, readFileSync(join(root, top, name), "utf8"))),
);

/** Holds the source to a rule, and shows that the rule can fail, on files that break it in one way each. */
function claim(name: string, breaches: (source: Source) => string[], planted: [path: string, text: string][]) {
  test(name, () => {
    expect(sources.flatMap((source) => breaches(source).map((breach) => `${source.path}: ${breach}`))).toEqual([]);
    for (const [path, text] of planted) expect(breaches(parse(path, text)), text).toHaveLength(1);
  });
}

test("the manual's table has every folder, and no other", () => {
  const folders = new Set(sources.filter(({ path }) => path.startsWith("src/")).map(({ folder }) => folder));
  expect(ORDER.flat().sort()).toEqual([...folders].sort());
});

claim(
  "a folder imports only those below it",
  ({ folder, imports }) =>
    imports
      .filter(({ target }) => folder !== "console" && target.startsWith("src/"))
      // `runtime.ts` and `runtime/` are one.
      .filter(({ target }) => folderOf(target).replace(/\.ts$/, "") !== folder.replace(/\.ts$/, ""))
      .filter(({ target }) => rowOf(folderOf(target)) <= rowOf(folder))
      .map(({ target }) => target),
  [
    ["src/core/a.ts", 'import { a } from "../policy/a.ts";'],
    ["src/tools/a.ts", 'import type { A } from "../settings/a.ts";'],
    ["src/workspace/a.ts", 'export * from "../providers/a.ts";'],
    ["src/server/a.ts", 'const load = () => import("../cli/a.ts");'],
    ["src/store/a.ts", 'type A = import("../runtime.ts").A;'],
  ],
);

const coreFolderOf = (path: string) => /^src\/core\/(?:([^/]+)\/)?/.exec(path)?.map((name) => name ?? "")[1];

test("the manual's table has every folder of the core, and no other", () => {
  expect([...new Set(sources.flatMap(({ path }) => coreFolderOf(path) ?? []))].sort()).toEqual(CORE_ORDER.toSorted());
});

claim(
  "a folder of the core imports only those below it",
  ({ path, imports }) => {
    const row = (file: string) => CORE_ORDER.indexOf(coreFolderOf(file));
    return imports.filter(({ target }) => row(target) >= 0 && row(target) < row(path)).map(({ target }) => target);
  },
  [
    ["src/core/executor/a.ts", 'import { Lane } from "../loop/lane.ts";'],
    ["src/core/a.ts", 'import type { Call } from "./journal/call.ts";'],
  ],
);

claim(
  "the executor, recovery and undo know nothing of models or of the conversation",
  ({ path, imports }) =>
    imports
      .filter(() => ["executor", "recovery", "undo"].includes(coreFolderOf(path)))
      .map(({ target }) => target)
      .filter((target) =>
        /core\/(model|tokens|scanning|control-tools|journal\/(conversation.*|rounds|state))\.ts$/.test(target),
      ),
  [["src/core/executor/a.ts", 'import type { RoundState } from "../journal/rounds.ts";']],
);

/** These only compute. Of `node:net`, policy takes just the functions that recognise an address. */
const PURE: Record<string, string[]> = {
  core: ["node:crypto", "node:util"],
  inline: [],
  policy: ["node:path", "node:net", "node:module", "picomatch", "unbash", "@bufbuild/cel", "@bufbuild/cel/ext"],
};

claim(
  "the core, the scanner and policy do no I/O",
  ({ folder, imports, nodes }) => {
    if (!PURE[folder]) return [];
    const impure = imports.filter(({ target, isOwn }) =>
      isOwn ? ![folder, "core"].includes(folderOf(target)) : !PURE[folder].includes(target),
    );
    const sockets = nodes
      .filter(ts.isImportDeclaration)
      .map((node) => node.getText())
      .filter((text) => text.includes('"node:net"') && !/^import \{( isIP\w*,?)+ \}/.test(text));
    const globals = nodes
      .filter((node) => ts.isPropertyAccessExpression(node) || ts.isCallExpression(node))
      .filter(({ expression }) => ts.isIdentifier(expression) && /^(process|console|fetch)$/.test(expression.text))
      .map((node) => node.getText())
      .filter((text) => text !== "process.platform");
    return [...impure.map(({ target }) => target), ...sockets, ...globals];
  },
  [
    ["src/core/a.ts", 'import fs from "node:fs";'],
    ["src/core/a.ts", "const home = () => process.env.HOME;"],
    ["src/inline/a.ts", "const get = (url) => fetch(url);"],
    ["src/policy/a.ts", 'import { realPath } from "../system/paths.ts";'],
    ["src/policy/a.ts", 'import { connect, isIP } from "node:net";'],
    ["src/policy/a.ts", 'const load = () => createRequire(import.meta.url)("node:fs");'],
  ],
);

/** OpenTelemetry has names of its own that end in some of these, as in `gen_ai.usage.input_tokens`. */
const WIRE_NAME = new RegExp(
  `(?<![\\w.])(${[
    "tool_calls|tool_call_id|tool_use(_id)?|tool_result|tool_choice|function_call(_output)?|(finish|stop)_reason",
    "(max|max_output|max_completion|input|output|prompt|completion|cached|budget)_tokens",
    "cache_control|input_schema|content_block\\w*|reasoning_(content|details|effort)|encrypted_content",
    "function(Call|Response|Declarations)|thoughtSignature|usageMetadata|generationConfig|systemInstruction",
  ].join("|")})\\b`,
);

claim(
  "no provider's field name appears outside providers/, the scripted provider and the hooks' adapters",
  ({ path, nodes }) =>
    /^src\/(providers\/|hooks\/agents\/|acp\/endings\.ts|testing\/(?!simulator\/))/.test(path)
      ? []
      : nodes
          .filter((node) => ts.isIdentifier(node) || ts.isLiteralExpression(node) || ts.isTemplateLiteralToken(node))
          .flatMap(({ text }) => WIRE_NAME.exec(text)?.[0] ?? []),
  [
    ["src/core/a.ts", "const reason = (choice) => choice.finish_reason;"],
    ["src/trace/a.ts", 'const isCall = (block) => block.type === "tool_use";'],
    ["src/testing/simulator/a.ts", "const part = { functionCall: {} };"],
  ],
);

const CHANGES = /^(set|add|delete|clear|push|pop|shift|unshift|splice|sort|reverse|fill)$/;

/** What a node assigns to, or calls a changing method of. */
function changedBy(node: ts.Node): ts.Expression | undefined {
  const { FirstAssignment, LastAssignment, PlusPlusToken, MinusMinusToken } = ts.SyntaxKind;
  if (ts.isBinaryExpression(node)) {
    const { kind } = node.operatorToken;
    return kind >= FirstAssignment && kind <= LastAssignment ? node.left : undefined;
  }
  if (ts.isPrefixUnaryExpression(node) || ts.isPostfixUnaryExpression(node)) {
    return [PlusPlusToken, MinusMinusToken].includes(node.operator) ? node.operand : undefined;
  }
  if (ts.isDeleteExpression(node)) return node.expression;
  if (!ts.isCallExpression(node) || !ts.isPropertyAccessExpression(node.expression)) return undefined;
  return CHANGES.test(node.expression.name.text) ? node.expression : undefined;
}

claim(
  "no module keeps state",
  ({ folder, file, nodes }) => {
    // A page belongs to one person.
    if (folder === "console") return [];
    const declared = file.statements.filter(ts.isVariableStatement).flatMap((one) => one.declarationList.declarations);
    const changed = new Set(nodes.map((node) => /^(\w+)[.[]/.exec(changedBy(node)?.getText() ?? "")?.[1]));
    const variables = declared.filter(
      ({ name, parent, initializer }) =>
        !(parent.flags & ts.NodeFlags.Const) ||
        changed.has(name.getText()) ||
        // An empty collection is there to be filled, if only by another file.
        /^(new (Weak)?(Map|Set)(<.*>)?\(\)|\[\]|\{\})$/s.test(initializer?.getText() ?? ""),
    );
    const statics = nodes
      .filter(ts.isPropertyDeclaration)
      .filter((node) => ts.getCombinedModifierFlags(node) & ts.ModifierFlags.Static);
    return [...variables, ...statics].map(({ name }) => name.getText());
  },
  [
    ["src/tools/a.ts", "let loaded;"],
    ["src/tools/a.ts", "export const cache = new Map<string, number>();"],
    ["src/server/a.ts", "const counts = { runs: 0 }; export const count = () => counts.runs++;"],
    ["src/server/a.ts", 'const names = ["a"]; export const add = (name) => names.push(name);'],
    ["src/cli/a.ts", "class A { static latest; }"],
  ],
);

claim(
  "the console and its client speak only HTTP, and take nothing but types from the server",
  ({ folder, imports }) => {
    const allowed = {
      console: /^(console\/|preact\b|oauth4webapi$|src\/client\/index\.ts$)/,
      client: /^(src\/client\/|src\/chat\/request\.ts$|eventsource-parser\b)/,
    }[folder];
    return imports
      .filter(({ target, typesOnly }) => allowed && !allowed.test(target) && !(folder === "client" && typesOnly))
      .map(({ target }) => target);
  },
  [
    ["console/src/a.tsx", 'import type { Store } from "../../src/core/store.ts";'],
    ["src/client/a.ts", 'import { routes } from "../server/api.ts";'],
    // This form still loads the file.
    ["src/client/a.ts", 'import { type Answers } from "../server/api.ts";'],
    ["src/client/a.ts", 'import http from "node:http";'],
  ],
);
