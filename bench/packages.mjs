// Generates npm packages whose files have the sizes and depths of a real node_modules.
import { execFileSync } from "node:child_process";
import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";

/** Bytes by quantile, from this repository's node_modules without its few files of over 1 MB. */
const SIZES = [
  [0, 20],
  [0.1, 149],
  [0.3, 583],
  [0.5, 1351],
  [0.7, 3231],
  [0.8, 5816],
  [0.9, 12_595],
  [0.95, 29_455],
  [0.99, 169_393],
  [1, 500_000],
];
const FOLDERS = ["dist", "dist/cjs", "dist/esm", "dist/esm/core", "dist/types", "lib", "lib/rules/util", "src"];

/** Writes a project into `folder` that depends on `packages` tarballs in vendor/, of `files` files each. */
export function writeProject(folder, { packages, files }) {
  const random = seeded();
  const words = Array.from({ length: 1024 }, (_, index) =>
    Buffer.from(
      random()
        .toString(36)
        .slice(2, 5 + (index % 8)) + " .(,\n= )"[index % 7],
    ),
  );
  const [source, dependencies] = [join(folder, "package"), {}];
  mkdirSync(join(folder, "vendor"), { recursive: true });
  for (let number = 0; number < packages; number++) {
    const name = `package-${number}`;
    for (let file = 1; file < files; file++) {
      const path = join(source, FOLDERS[file % FOLDERS.length], `module-${file}.js`);
      mkdirSync(dirname(path), { recursive: true });
      writeFileSync(path, textOf(sizeAt(random()), words, random));
    }
    writeFileSync(join(source, "package.json"), JSON.stringify({ name, version: "1.0.0" }));
    execFileSync("tar", ["czf", `vendor/${name}.tgz`, "package"], { cwd: folder, env: { PATH: process.env.PATH } });
    rmSync(source, { recursive: true });
    dependencies[name] = `file:vendor/${name}.tgz`;
  }
  writeFileSync(join(folder, "package.json"), JSON.stringify({ name: "project", private: true, dependencies }));
  writeFileSync(join(folder, ".gitignore"), "node_modules\n");
}

function sizeAt(quantile) {
  const above = SIZES.findIndex(([limit]) => limit > quantile);
  const [[from, small], [to, large]] = [SIZES[above - 1], SIZES[above]];
  return Math.round(small * (large / small) ** ((quantile - from) / (to - from)));
}

/** No two files share a stretch, so a store that keeps equal contents once gains nothing. */
function textOf(size, words, random) {
  const bytes = Buffer.alloc(size);
  for (let at = 0; at < size; ) at += words[Math.floor(random() ** 3 * words.length)].copy(bytes, at);
  return bytes;
}

function seeded() {
  let state = 1;
  return () => {
    state = (state * 48_271) % 2_147_483_647;
    return state / 2_147_483_647;
  };
}
