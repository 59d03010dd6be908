import { readdirSync, readFileSync } from "node:fs";
import { dirname, join, relative, sep } from "node:path";
import { expect, test } from "vitest";

const source = join(import.meta.dirname, "../src");
const layers = [
  ["core"],
  ["inline", "providers", "store", "workspace", "tools", "policy", "settings", "guidance", "insight"],
  ["runtime.ts", "runtime"],
  ["index.ts", "ai-sdk.ts", "testing", "server"],
  ["client"],
  ["cli"],
];
const layerOf = (file: string) => layers.findIndex((names) => names.includes(relative(source, file).split(sep)[0]));

const imports = readdirSync(source, { recursive: true, encoding: "utf8" })
  .filter((name) => name.endsWith(".ts"))
  .map((name) => join(source, name))
  .flatMap((file) =>
    [...readFileSync(file, "utf8").matchAll(/(?:^(?:import|export|\}) [^;"]*from |\bimport\()"([^"]+)"/gm)].map(
      ([, target]) => ({ file, target }),
    ),
  );

test("imports run one way", () => {
  const own = imports.filter(({ target }) => target.endsWith(".ts"));
  expect(own.length).toBeGreaterThan(100);
  expect(own.filter(({ file, target }) => layerOf(join(dirname(file), target)) > layerOf(file))).toEqual([]);
});

test("the core does no I/O", () => {
  const outside = imports.filter(({ file, target }) => layerOf(file) === 0 && !target.startsWith("."));
  expect([...new Set(outside.map(({ target }) => target))]).toEqual(["node:crypto"]);
});
