import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";

const root = join(import.meta.dirname, "..");
const inDocs = ["docs", "docs/internals"].flatMap((folder) =>
  readdirSync(join(root, folder)).flatMap((name) => (name.endsWith(".md") ? `${folder}/${name}` : [])),
);
const proseOf = (page: string) => readFileSync(join(root, page), "utf8").replace(/^(`{3,}).*?^\1/gms, "");

function anchorsOf(page: string): string[] {
  const headings = [...proseOf(page).matchAll(/^#+ (.*)/gm)];
  return headings.map(([, title]) =>
    title
      .toLowerCase()
      .replace(/[^\p{L}\d _-]/gu, "")
      .replaceAll(" ", "-"),
  );
}

test("every link in the manual leads somewhere", () => {
  const links = ["README.md", "CONTRIBUTING.md", "CHANGELOG.md", ...inDocs].flatMap((page) =>
    [...proseOf(page).matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]+))?\)/g)].map(([, path, anchor]) => ({
      page,
      target: path === "" ? page : join(dirname(page), path),
      anchor,
    })),
  );
  expect(links.length).toBeGreaterThan(100);
  const isBroken = ({ target, anchor }) =>
    !existsSync(join(root, target)) || (anchor && !anchorsOf(target).includes(anchor));
  expect(links.filter(isBroken)).toEqual([]);
});

test("the README leads to every page", () => {
  expect(inDocs.filter((page) => !proseOf("README.md").includes(`(${page})`))).toEqual([]);
});

test("every example imports Legato by its package's name and exports", () => {
  const { name, exports } = JSON.parse(readFileSync(join(root, "package.json"), "utf8"));
  const imported = ["README.md", ...inDocs].flatMap((page) =>
    Array.from(readFileSync(join(root, page), "utf8").matchAll(/ from "(legato[^"]*)"/g), ([, specifier]) => specifier),
  );
  expect(Object.keys(exports).map((path) => name + path.slice(1))).toEqual(expect.arrayContaining(imported));
});
