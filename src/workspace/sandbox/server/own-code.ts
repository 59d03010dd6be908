import fs from "node:fs";
import { basename, delimiter, dirname, isAbsolute, join, resolve, sep } from "node:path";
import { attempt } from "../../../system/errors.ts";
import { isFile, isInside, realPath } from "../../../system/paths.ts";
import { findProgram, statOf } from "../host-paths.ts";

const script = /\.([cm]?[jt]s|py|rb|php|pl|sh|jar)$/;
const interpreter = /^(node(js)?|bun|deno|tsx|python[\d.]*|ruby|php|perl|java|(ba)?sh)$/;
const manifests = ["package.json", "pyproject.toml"];
const mostLinks = 40;

export interface OwnCode {
  /** Files and package folders, in which the user's own files may lie too. */
  sources: string[];
  /** Folders of installed packages. */
  installed: string[];
  /** The `bin` folder of the program, if it has one. The toolchain around it is needed too. */
  programFolders: string[];
  /** The symlinks on the way to all those, with what each says. */
  links: Map<string, string>;
}

/** As the system would find it. */
export function locateProgram(command: string, cwd: string, path = "/usr/local/bin:/usr/bin:/bin"): string | undefined {
  const given = resolve(cwd, command);
  const folders = command.includes("/") ? [dirname(given)] : path.split(delimiter).filter(isAbsolute);
  const program = findProgram(basename(command), folders);
  return program && isFile(program) ? program : undefined;
}

/**
 * What a server needs in order to start: its program, the script that an interpreter is given, and their packages. No
 * other argument counts, since those name data. A package that holds one of `keptOut` shows only the file itself.
 */
export function ownCodeOf(program: string, args: string[], cwd: string, keptOut: string[]): OwnCode {
  const code: OwnCode = { sources: [], installed: [], programFolders: [], links: new Map() };
  const follow = (path: string) => followLinks(path, code.links);
  const mayShow = (folder: string) => !keptOut.some((kept) => isInside(kept, folder));
  const addModulesAbove = (folder: string) => {
    for (const modules of foldersUpFrom(folder).map((above) => join(above, "node_modules"))) {
      if (statOf(modules) && basename(realPath(modules)) === "node_modules") code.installed.push(follow(modules));
    }
  };
  const addFile = (file: string) => {
    const above = foldersUpFrom(dirname(file));
    const modules = above.findLast((folder) => basename(folder) === "node_modules");
    if (modules) return void code.installed.push(modules);
    if (!script.test(file)) return void code.sources.push(file);
    const top = above.find((folder) => manifests.some((name) => isFile(join(folder, name))));
    // The manifest says whether a .js file is a module.
    const manifest = top && join(top, "package.json");
    if (top && mayShow(top)) code.sources.push(top);
    else
      code.sources.push(file, ...(manifest && realPath(manifest) === manifest && isFile(manifest) ? [manifest] : []));
    if (/[jt]s$/.test(file)) addModulesAbove(top ?? dirname(file));
  };

  const real = follow(program);
  addFile(real);
  const prefix = dirname(dirname(program));
  const isVirtualEnvironment = isFile(join(prefix, "pyvenv.cfg")) && mayShow(realPath(prefix));
  if (isVirtualEnvironment) code.installed.push(follow(prefix));
  const python = isVirtualEnvironment ? [follow(join(prefix, "bin", "python"))] : [];
  code.programFolders = [real, ...python].map(dirname).filter((folder) => basename(folder) === "bin");

  if (basename(program) === "npx") addModulesAbove(cwd);
  // After a module or inline code, a script is only the server's input.
  const decisive = args.find((arg) => /^-[cem]$/.test(arg) || isScript(cwd, arg));
  const main = interpreter.test(basename(program)) && !decisive?.startsWith("-") && decisive;
  if (main) addFile(follow(resolve(cwd, main)));
  return code;
}

/** Judged by where it leads, so that a symlink cannot pass another file off as one. */
function isScript(cwd: string, arg: string): boolean {
  const real = realPath(resolve(cwd, arg));
  return isFile(real) && (script.test(real) || real.includes("/node_modules/"));
}

function foldersUpFrom(folder: string): string[] {
  return dirname(folder) === folder ? [folder] : [folder, ...foldersUpFrom(dirname(folder))];
}

/** The real path. Each symlink on the way is added to `links`. */
export function followLinks(path: string, links: Map<string, string>, left = mostLinks): string {
  let reached: string = sep;
  for (const name of path.split(sep)) {
    reached = join(reached, name);
    if (left === 0 || !attempt(() => fs.readlinkSync(reached))) continue;
    const target = fs.readlinkSync(reached);
    links.set(reached, target);
    reached = followLinks(resolve(dirname(reached), target), links, left - 1);
  }
  return reached;
}
