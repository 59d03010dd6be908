import fs from "node:fs";
import { isAbsolute, join, relative, resolve } from "node:path";
import { isInside, realPath } from "../../../system/paths.ts";
import type { SandboxSetup } from "../backend.ts";
import { entriesOf, statOf } from "../host-paths.ts";
import type { Reach } from "../reach.ts";
import { systemFolders, toolchainPaths } from "../toolchains.ts";

/** The parts of /etc that programs need in order to start, find users and check certificates. */
const publicSettings =
  /^(alternatives|ld\.so\..*|ld-musl.*|passwd|group|nsswitch\.conf|hosts|host\.conf|services|protocols|localtime|timezone|os-release|debian_version|mime\.types|terminfo|fonts|locale\.alias|ca-certificates|crypto-policies|python[\d.]*|perl|java.*|php|R)$/;
const publicCertificates = [
  "ssl/certs",
  "ssl/cert.pem",
  "ssl/openssl.cnf",
  "pki/ca-trust",
  "pki/tls/certs",
  "pki/tls/cert.pem",
];
/** Under /usr, but the place of projects and of settings that may hold tokens. */
const notSoftware = ["/usr/src", "/usr/local/src", "/usr/etc", "/usr/local/etc", "/usr/local/var", "/usr/home"];

/** What every command sees of the machine. Whatever is not named here does not exist for it. */
export interface MachineView {
  /** Where the private home folder appears. */
  home: string;
  /** Arguments for bwrap. The system's folders alone are enough to run a shell. */
  system: string[];
  etc: string[];
  toolchains: string[];
  /** What the two would show but must not. */
  masked: string[];
  /** The paths that all of those show. */
  shown: string[];
  /** Legato's own folders, which nobody can let a command read. */
  secret: string[];
}

export function viewOfMachine(setup: SandboxSetup, reach: Reach, scratchFolder: string): MachineView {
  const { env, stateFolder } = setup;
  const etc = [
    ...entriesOf("/etc").flatMap(({ name }) => (publicSettings.test(name) ? name : [])),
    ...publicCertificates,
  ]
    .map((name) => join("/etc", name))
    .filter((path) => isPublic(path));
  const system = systemFolders.filter((folder) => statOf(folder));
  const toolchains = toolchainPaths(setup).filter((path) => !reach.holds(realPath(path)));

  // At its usual path, since toolchains look for their own files under it.
  const usual = env.HOME && isAbsolute(env.HOME) ? resolve(env.HOME) : "/";
  const isTaken = [...reach.trees, "/etc", "/proc", "/dev", ...system, ...toolchains].some((folder) =>
    isInside(usual, folder),
  );
  const home = usual === "/" || isTaken ? "/run/home" : usual;

  const secret = [scratchFolder, ...(stateFolder ? [resolve(stateFolder)] : [])].map(realPath);
  const shownAt = (path: string) =>
    [...system, ...toolchains].flatMap((shown) =>
      isInside(path, realPath(shown)) ? join(shown, relative(realPath(shown), path)) : [],
    );
  const masked = [...[...notSoftware.map(realPath), ...secret].flatMap(shownAt), ...etc.flatMap(privateUnder)].filter(
    (path) => statOf(path),
  );
  return {
    home,
    shown: [...system, ...etc, ...toolchains],
    secret: secret.filter((path) => !secret.some((other) => other !== path && isInside(path, other))),
    system: systemMounts(),
    etc: etc.flatMap(bind),
    toolchains: toolchains.flatMap(bind),
    masked: [...new Set(masked)].filter((path) => !masked.some((other) => other !== path && isInside(path, other))),
  };
}

export function systemMounts(): string[] {
  return systemFolders.filter((folder) => statOf(folder)).flatMap(linkOrBind);
}

function bind(path: string): string[] {
  return ["--ro-bind-try", path, path];
}

function linkOrBind(path: string): string[] {
  return fs.lstatSync(path).isSymbolicLink() ? ["--symlink", fs.readlinkSync(path), path] : bind(path);
}

function isPublic(path: string): boolean {
  return ((statOf(path)?.mode ?? 0) & 0o004) !== 0;
}

/** Root owns these, so it could read them even without its capabilities. */
function privateUnder(folder: string): string[] {
  return entriesOf(folder)
    .filter((entry) => !entry.isSymbolicLink())
    .flatMap((entry) => {
      const path = join(folder, entry.name);
      if (!isPublic(path)) return path;
      return entry.isDirectory() ? privateUnder(path) : [];
    });
}
