import fs from "node:fs";
import { basename, dirname, isAbsolute, join, resolve } from "node:path";
import { attempt } from "../../system/errors.ts";
import { isInside, realPath } from "../../system/paths.ts";
import type { SandboxSetup } from "./backend.ts";
import { entriesOf, pathOutsideWorkspace, statOf } from "./host-paths.ts";

/** Folders that hold nothing but installed software. */
export const systemFolders = ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/nix/store"];

/** What programs need from beside their `bin`. Credentials lie there too, as cargo's do, so the rest stays out. */
const installedParts = [
  ...["bin", "lib", "lib64", "libexec", "include", "share", "ssl", "pyvenv.cfg", "conda-meta"],
  ...["shims", "versions", "version", "plugins", "installs", "pyenv.d", "rbenv.d", "Cellar"],
];
/** More parts, under names too common to show unless the file that marks the toolchain is there. */
const markedParts = {
  "pkg/tool": ["pkg/tool", "pkg/include", "src", "go.env", "VERSION"],
  "lib/jvm.cfg": ["conf", "jmods", "release"],
  "bin/volta-shim": ["tools"],
  Cellar: ["opt"],
};
const certificateVariables = ["NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"];

/** The paths outside the system's folders that the programs on PATH need, and those that settings add. */
export function toolchainPaths(setup: SandboxSetup): string[] {
  const { env, workspace, stateFolder, readable } = setup;
  const home = env.HOME && isAbsolute(env.HOME) ? realPath(env.HOME) : undefined;
  const state = stateFolder && realPath(resolve(stateFolder));
  const isSystem = (path: string) => systemFolders.some((folder) => isInside(path, folder));
  const holdsPrivate = (path: string) =>
    [home, workspace.root, "/tmp"].some((folder) => folder && isInside(folder, realPath(path)));

  const found = new Set<string>();
  const programFolders = new Set(pathOutsideWorkspace(setup));
  for (const folder of programFolders) {
    if (isSystem(folder) || holdsPrivate(folder)) continue;
    // The programs in `node_modules/.bin` need the packages beside them.
    found.add(folder.endsWith("/node_modules/.bin") && statOf(folder) ? dirname(folder) : folder);
    // pipx, uv and npm link put only a link on PATH.
    for (const target of linkedPrograms(folder)) {
      if (basename(dirname(target)) === "bin") programFolders.add(dirname(target));
      else found.add(target);
    }
    const prefix = dirname(folder);
    if (!/^(s?bin|shims|condabin)$/.test(basename(folder)) || holdsPrivate(prefix)) continue;
    for (const part of partsOf(prefix)) found.add(join(prefix, part));
    const rustup = env.RUSTUP_HOME ?? (home && join(home, ".rustup"));
    if (rustup && statOf(join(folder, "rustup")))
      for (const part of ["toolchains", "update-hashes", "settings.toml"]) found.add(join(rustup, part));
  }

  const certificates = certificateVariables.flatMap((name) => env[name] ?? []).filter((path) => isAbsolute(path));
  const paths = [
    ...[...found, ...certificates].filter((path) => !holdsPrivate(path)),
    ...readable.map((path) => resolve(path)),
  ]
    .filter((path) => statOf(path) && !isSystem(path))
    .filter((path) => ![workspace.root, state].some((folder) => folder && isInside(realPath(path), folder)));
  return [...new Set(paths)].filter((path) => !paths.some((other) => other !== path && isInside(path, other)));
}

function partsOf(prefix: string): string[] {
  // In ~/.local, `share` is where every application keeps its data.
  if (basename(prefix) === ".local") return ["lib"];
  const marked = Object.entries(markedParts).flatMap(([mark, parts]) => (statOf(join(prefix, mark)) ? parts : []));
  return [...installedParts, ...marked];
}

function linkedPrograms(folder: string): string[] {
  const targets: string[] = [];
  for (const entry of entriesOf(folder).filter((one) => one.isSymbolicLink())) {
    const link = join(folder, entry.name);
    const stat = statOf(link);
    if (stat?.isFile() && stat.mode & 0o111) attempt(() => targets.push(resolve(folder, fs.readlinkSync(link))));
  }
  return targets;
}
