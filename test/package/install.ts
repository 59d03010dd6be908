import { execFile, execFileSync } from "node:child_process";
import { copyFileSync, existsSync, lstatSync, readdirSync, writeFileSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { pathToFileURL } from "node:url";
import { promisify } from "node:util";

export const checkout = join(import.meta.dirname, "../..");
const { LEGATO_TEST_NODE, XDG_CACHE_HOME, HOME, PATH } = process.env;
const run = promisify(execFile);

export const otherMajor = process.versions.node.startsWith("20.") ? 24 : 20;

/** The Node that LEGATO_TEST_NODE names, or the one that scripts/test installs. */
export function findOtherNode(): string | undefined {
  const cache = XDG_CACHE_HOME || join(HOME || "/tmp", ".cache");
  const node = LEGATO_TEST_NODE || join(cache, "legato", `node${otherMajor}`, "bin", "node");
  if (!existsSync(node)) return undefined;
  const version = execFileSync(node, ["--version"], { env: {}, encoding: "utf8" }).trim();
  if (!version.startsWith(`v${otherMajor}.`)) throw new Error(`${node} is ${version}, and not Node ${otherMajor}.`);
  return node;
}

export const pathWith = (node: string) => `${dirname(node)}${delimiter}${PATH}`;

/** npm keeps the user's environment, which may say where the registry is. */
function npm(node: string, cwd: string, ...args: string[]) {
  const env = { ...process.env, PATH: pathWith(node) };
  return run("npm", [...args, "--prefix", cwd, "--loglevel", "warn", "--no-update-notifier"], { cwd, env });
}

/** Packs the build that is there, since other tests are using it. */
export async function pack(folder: string): Promise<string> {
  const flags = ["--ignore-scripts", "--json", "--pack-destination", folder];
  const { stdout } = await npm(process.execPath, checkout, "pack", ...flags);
  return join(folder, JSON.parse(stdout)[0].filename);
}

/** What is committed, which may be less than what is in the checkout. */
export const gitUrl = () =>
  `git+${pathToFileURL(checkout)}#${execFileSync("git", ["rev-parse", "HEAD"], { cwd: checkout })}`.trim();

/** Makes `project` a package that depends on Legato, and gives npm's warnings. */
export async function install(source: string, project: string, node: string): Promise<string> {
  writeFileSync(join(project, "package.json"), JSON.stringify({ private: true, type: "module" }));
  return (await npm(node, project, "install", source, "--prefer-offline", "--no-audit", "--no-fund")).stderr;
}

/** Compiles a user's programs in the project, as strictly as a user can, and gives the compiler's complaints. */
export async function compileConsumer(project: string): Promise<string> {
  const files = ["consumer.ts", "typed-consumer.ts"];
  for (const file of files) copyFileSync(join(import.meta.dirname, file), join(project, file));
  const compilerOptions = {
    strict: true,
    exactOptionalPropertyTypes: true,
    skipLibCheck: false,
    skipDefaultLibCheck: true,
    module: "NodeNext",
    target: "ES2022",
    lib: ["ES2022"],
    types: ["node"],
    typeRoots: [join(checkout, "node_modules/@types")],
  };
  writeFileSync(join(project, "tsconfig.json"), JSON.stringify({ compilerOptions, files }));
  const tsc = join(checkout, "node_modules/typescript/bin/tsc");
  return run(process.execPath, [tsc], { cwd: project, env: {} }).then(
    ({ stdout }) => stdout,
    (error) => error.stdout || error.message,
  );
}

/** As `du` counts, in whole blocks. */
export function megabytesOf(folder: string): number {
  const sizes = readdirSync(folder, { recursive: true }).map((name) => lstatSync(join(folder, String(name))).size);
  return sizes.reduce((sum, size) => sum + Math.ceil(size / 4096) * 4096, 0) / 1e6;
}
