import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { Command } from "commander";
import ts from "typescript";
import manifest from "../../package.json" with { type: "json" };
import { createProgram } from "../../src/cli/program.ts";
import { openApiDocument } from "../../src/server/http/openapi.ts";
import { ROUTES } from "../../src/server/routes/index.ts";

const root = join(import.meta.dirname, "../..");
const parse = (file: string) => ts.createSourceFile(file, readFileSync(file, "utf8"), ts.ScriptTarget.Latest);
const byName = (a: string[], b: string[]) => a.join(" ").localeCompare(b.join(" "), "en");
/** The bundler numbers names that clash. */
const unnumbered = (text: string) => text.replace(/(?<=\w)\$\d+\b/g, "");

/** All that users may rely on, in an order that moving code about does not change. Descriptions are left out. */
export function publicSurface(): string {
  const sections = {
    "Entry points": entryPoints(),
    Commands: commandLines(createProgram(process, () => {})),
    Routes: routes(),
    "Types, with all that they refer to": declarations(),
  };
  return Object.entries(sections)
    .map(([title, lines]) => `# ${title}\n\n${lines.join("\n")}\n`)
    .join("\n");
}

function entryPoints(): string[] {
  return Object.entries(manifest.exports).flatMap(([path, target]) => {
    const statements = typeof target === "string" ? [] : parse(join(root, target.types)).statements;
    const names = statements.filter(ts.isExportDeclaration).flatMap(({ exportClause }) => exportClause.elements);
    return [manifest.name + path.slice(1), ...names.map(({ name }) => `  ${name.text}`).sort()];
  });
}

function declarations(): string[] {
  const printer = ts.createPrinter({ removeComments: true, newLine: ts.NewLineKind.LineFeed });
  const files = readdirSync(join(root, "dist")).filter((name) => name.endsWith(".d.ts"));
  return files
    .map((name) => parse(join(root, "dist", name)))
    .flatMap((file) =>
      file.statements
        .filter((node) => !ts.isImportDeclaration(node) && !ts.isExportDeclaration(node))
        .map((node) => {
          const { name } = node.declarationList?.declarations[0] ?? node;
          return [name.text, printer.printNode(ts.EmitHint.Unspecified, node, file)].map(unnumbered);
        }),
    )
    .sort(byName)
    .map(([, text]) => text);
}

function commandLines(command: Command, parents: string[] = []): string[] {
  const path = [...parents, command.name()];
  const values = ({ argChoices, defaultValue }) =>
    (argChoices ? `: ${argChoices.join(" | ")}` : "") +
    (defaultValue === undefined ? "" : ` = ${JSON.stringify(defaultValue)}`);
  const args = command.registeredArguments.map((argument) => {
    const text = `${argument.name()}${argument.variadic ? "..." : ""}${values(argument)}`;
    return argument.required ? `<${text}>` : `[${text}]`;
  });
  const flags = command.options.map((option) => {
    const notes = `${option.mandatory ? " (required)" : ""}${option.envVar ? ` (or ${option.envVar})` : ""}`;
    return [option.long ?? "", `  ${option.flags}${values(option)}${notes}`];
  });
  return [
    [...path, ...args, ...command.aliases().map((alias) => `(or ${alias})`)].join(" "),
    ...flags.sort(byName).map(([, line]) => line),
    ...command.commands.toSorted((a, b) => byName([a.name()], [b.name()])).flatMap((sub) => commandLines(sub, path)),
  ];
}

function routes(): string[] {
  const { paths } = openApiDocument(ROUTES);
  const withoutProse = (key: string, value: unknown) =>
    key === "description" && typeof value === "string" ? undefined : value;
  const field = (place: string, name: string, required: boolean, schema: object) =>
    `  ${place} ${name}${required ? "" : "?"}: ${JSON.stringify(schema, withoutProse)}`;

  const described = ROUTES.toSorted((a, b) => byName([a.path, a.method], [b.path, b.method])).flatMap((route) => {
    const { parameters = [], requestBody } = paths[`/v1${route.path}`][route.method.toLowerCase()];
    const { properties = {}, required = [] } = requestBody?.content["application/json"].schema ?? {};
    const roles = route.roles ? ["admin", ...route.roles].join(", ") : "every role";
    return [
      `${route.method} /v1${route.path} (${route.name}, for ${roles}) -> ${route.status ?? 200} ${route.returns}`,
      ...[
        ...parameters.flatMap((it) => (it.in === "path" ? [] : field(it.in, it.name, it.required, it.schema))),
        ...Object.entries(properties).map(([name, schema]) => field("body", name, required.includes(name), schema)),
      ].sort(),
    ];
  });
  // Those that need no key are not in the table of routes.
  const app = readFileSync(join(root, "src/server/http/app.ts"), "utf8");
  return [...[...app.matchAll(/\bapp\.get\("([^"]+)"/g)].map(([, path]) => `GET ${path}`).sort(), ...described];
}
