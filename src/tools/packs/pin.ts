import { hash } from "node:crypto";
import { type Dirent, readdirSync, readFileSync, statSync } from "node:fs";
import { createRequire, isBuiltin } from "node:module";
import { basename, dirname, isAbsolute, join, resolve } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { canonicalJson, isObject, type JsonObject, parseObject } from "../../core/json.ts";
import { grouped } from "../../core/text.ts";
import { attempt } from "../../system/errors.ts";
import { isFile, isInside, pathFrom, realPath } from "../../system/paths.ts";
import { integrityOf } from "../lock/entry.ts";
import { locate } from "./load.ts";

/** Hashes by name. */
export type Hashes = Record<string, string>;

export interface PackPin {
  /** The project's own files, by their paths from its root. */
  files: Hashes;
  /** Installed packages, each as a whole, by `name@version`. Where they are installed does not matter. */
  packages: Hashes;
  /** Optional packages that are built for one kind of machine. Another kind has others, so `integrity` leaves them out. */
  platform: Hashes;
}

const MOST_FILES = 50_000;
const MOST_BYTES = 512 * 1024 * 1024;

const GAP = String.raw`(?:[\s(]|/\*(?:[^*]|\*(?!/)){0,500}\*/|//.{0,500}\r?\n){0,200}`;
const QUOTE = "[\"'`]";
/**
 * Text is searched rather than parsed, which serves ES modules, CommonJS and TypeScript alike. A match in a comment
 * only pins a file too many. The lookaheads consume nothing, so a false match cannot hide a true one.
 */
const NAMED_MODULE = new RegExp(
  [
    String.raw`(?<!@\w{1,12} \{)(?:\b(?:from|import|require)|(?:require|meta|\))\.resolve|(?:meta\.url|__filename)\))(?=${GAP}${QUOTE}([^"'\x60\n]{1,500})${QUOTE})`,
    // A script that is named anywhere else, as for a worker or a `require` under another name.
    String.raw`${QUOTE}(?=(\.\.?/[^"'\x60\n]{1,500}\.(?:[cm]?[jt]s|node|wasm))${QUOTE})`,
  ].join("|"),
  "g",
);
const TYPE_IMPORT = /^import type (?!from\b)[^;"']{1,2000}["'][^"'\n]{1,500}["']/gm;
/** An `import(` or a `require(` whose argument is anything but one plain string. */
const COMPUTED_IMPORT = /(?<![.\w])(?:import|require)\((?!\s*(?:(["'\x60])[^"'\x60$\n]*\1\s*[,)]|\)|\/[*/]))/;
/** The start of a string, as far as it could be a path. */
const PATH_START = /["'\x60]([\w./@-]{1,500})/g;
const SCRIPT = /\.([cm]?[jt]s|node|wasm)$/;
const NEVER_RUN = /\.(md|map|d\.[cm]?ts)$/i;

/** Hashes a pack and all that it imports, without running any of it. `contents` has each package's files, by its hash. */
export async function pinPack(name: string, workspace: string) {
  const code = new Code(realPath(workspace), (await import("import-meta-resolve")).resolve);
  const start = realPath(fileURLToPath(await locate(name, workspace)));
  if (!isFile(start)) throw new Error(`there is no file ${start}. Install or build its package`);
  const pin = code.pinFrom(start);
  const integrity = integrityOf(canonicalJson({ start: code.nameOf(start), files: pin.files, packages: pin.packages }));
  const isPackage = !name.startsWith("./") && !isAbsolute(name);
  const declared = isPackage ? manifestOf(installed(name, workspace) ?? dirname(start)).version : undefined;
  const version = typeof declared === "string" && declared ? declared : hash("sha256", integrity).slice(0, 8);
  return { version, integrity, pin, contents: code.contents, computing: code.computing };
}

class Code {
  readonly contents = new Map<string, Hashes>();
  /** The project's files that compute the name of an import. */
  readonly computing: string[] = [];
  /** A set is iterated in the order of insertion, so each is also the queue of what is left to read. */
  private readonly files = new Set<string>();
  private readonly packages = new Set<string>();
  private readonly required = new Set<string>();
  private readonly read = { files: 0, bytes: 0 };

  constructor(
    private readonly root: string,
    private readonly resolveImport: (specifier: string, parent: string) => string,
  ) {}

  pinFrom(start: string): PackPin {
    const pin: PackPin = { files: {}, packages: {}, platform: {} };
    this.add(start);
    for (const file of this.files) {
      const bytes = this.bytesOf(file);
      pin.files[this.nameOf(file)] = integrityOf(bytes);
      if (!/\.(json|node|wasm)$/.test(file)) this.followImports(file, bytes.toString());
    }
    for (const folder of this.packages) this.followDependencies(folder);
    for (const folder of this.packages) {
      const { os, cpu } = manifestOf(folder);
      const hashes = (os || cpu) && !this.required.has(folder) ? pin.platform : pin.packages;
      const files = Object.fromEntries(this.hashesIn(folder, folder, new Set()));
      const [id, integrity] = [idOf(folder), integrityOf(canonicalJson(files))];
      this.contents.set(integrity, files);
      // One version may be installed in several places, and each copy counts.
      hashes[id] = [...new Set([...(hashes[id]?.split(" ") ?? []), integrity])].sort().join(" ");
    }
    return pin;
  }

  nameOf(file: string): string {
    const folder = this.packageOf(file);
    return folder ? `${idOf(folder)}/${pathFrom(folder, file)}` : pathFrom(this.root, file);
  }

  /** A package that is linked from elsewhere, as in a monorepo, is no installed package: its imports are followed. */
  private packageOf(path: string): string | undefined {
    const [folder] = /^(?:.*\/)?node_modules\/(?:@[^/]+\/)?[^/]+/.exec(pathFrom(this.root, path)) ?? [];
    return folder && !isFile(resolve(this.root, folder)) ? resolve(this.root, folder) : undefined;
  }

  private add(path: string): void {
    const folder = this.packageOf(path);
    if (folder) for (const set of [this.packages, this.required]) set.add(folder);
    else if (isFile(path)) this.files.add(path);
  }

  private followImports(file: string, text: string): void {
    const matches = (/\.[cm]?ts$/.test(file) ? text.replace(TYPE_IMPORT, "") : text).matchAll(NAMED_MODULE);
    for (const specifier of new Set(Array.from(matches, (match) => match[1] ?? match[2] ?? ""))) {
      if (isBuiltin(specifier)) continue;
      const folder = installed(specifier, dirname(file));
      if (folder && this.packageOf(folder)) this.add(folder);
      else for (const path of this.targetsOf(specifier, file)) this.add(realPath(path));
    }
    if (COMPUTED_IMPORT.test(text)) this.followComputedImports(file, text);
  }

  /** Such a file may load any script in a folder that it names, as `./plugins/` or `"plugins"` names one. */
  private followComputedImports(file: string, text: string): void {
    this.computing.push(this.nameOf(file));
    const starts = Array.from(text.matchAll(PATH_START), ([, start = ""]) => start);
    // In `./plugins/tool-${name}.js` the folder ends at the last slash. A whole file's name is followed as any other.
    const names = starts.flatMap((start) => (/\.\w+$/.test(start) ? [] : [start, start.replace(/[^/]*$/, "")]));
    for (const name of new Set(names)) {
      if (!/^(\.\.?\/|\w)/.test(name) || /node_modules/.test(name)) continue;
      const folder = resolve(dirname(file), name);
      // A folder around the file may be the whole project, so only its own scripts count.
      for (const script of scriptsIn(folder, !isInside(file, folder))) this.add(realPath(script));
    }
  }

  /** What `import` would load, and what `require` would. One that is missing changes the pin once it appears. */
  private targetsOf(specifier: string, file: string): string[] {
    const resolvers = [
      () => fileURLToPath(this.resolveImport(specifier, pathToFileURL(file).href)),
      () => createRequire(file).resolve(specifier),
    ];
    return resolvers.flatMap((resolver) => {
      try {
        return [resolver()].filter(isFile);
      } catch {
        return [];
      }
    });
  }

  private followDependencies(folder: string): void {
    const { dependencies, peerDependencies, optionalDependencies } = manifestOf(folder);
    const namesIn = (list: unknown) => (isObject(list) ? Object.keys(list) : []);
    const optional = namesIn(optionalDependencies);
    for (const name of [...namesIn(dependencies), ...namesIn(peerDependencies), ...optional]) {
      const found = installed(name, folder);
      if (found) this.packages.add(found);
      if (found && !optional.includes(name)) this.required.add(found);
    }
  }

  private hashesIn(folder: string, top: string, seen: Set<string>): [string, string][] {
    return readdirSync(folder, { withFileTypes: true }).flatMap((entry): [string, string][] => {
      const path = join(folder, entry.name);
      const kind = entry.isSymbolicLink() ? statSync(path, { throwIfNoEntry: false }) : entry;
      if (kind?.isFile()) return NEVER_RUN.test(path) ? [] : [[pathFrom(top, path), integrityOf(this.bytesOf(path))]];
      if (!kind?.isDirectory() || (folder === top && ["node_modules", ".git"].includes(entry.name))) return [];
      const real = realPath(path);
      return seen.has(real) ? [] : this.hashesIn(path, top, seen.add(real));
    });
  }

  /** Git may check text out with CRLF, which JavaScript reads as LF. */
  private bytesOf(file: string): Buffer {
    this.read.bytes += statSync(file).size;
    if (++this.read.files > MOST_FILES || this.read.bytes > MOST_BYTES)
      throw new Error(`it imports more than ${grouped(MOST_FILES)} files or 512 MB. Bundle it, or import less`);
    const bytes = readFileSync(file);
    if (!bytes.includes(13) || bytes.includes(0)) return bytes;
    return Buffer.from(bytes.toString("latin1").replaceAll("\r\n", "\n"), "latin1");
  }
}

function scriptsIn(folder: string, isDeep: boolean): string[] {
  let entries: Dirent[] = [];
  attempt(() => {
    entries = readdirSync(folder, { withFileTypes: true });
  });
  return entries.flatMap((entry) => {
    const path = join(folder, entry.name);
    if (!entry.isDirectory()) return SCRIPT.test(path) && !NEVER_RUN.test(path) ? path : [];
    return isDeep && !["node_modules", ".git"].includes(entry.name) ? scriptsIn(path, true) : [];
  });
}

/** The real folder of the package that `specifier` names, found as Node finds it. */
function installed(specifier: string, from: string): string | undefined {
  const [name] = /^(@[\w.-]+\/)?\w[\w.-]*(?=\/|$)/.exec(specifier) ?? [];
  if (!name) return undefined;
  const folder = join(from, "node_modules", name);
  if (isFile(join(folder, "package.json"))) return realPath(folder);
  return dirname(from) === from ? undefined : installed(name, dirname(from));
}

function manifestOf(folder: string): JsonObject {
  const file = join(folder, "package.json");
  return (isFile(file) && parseObject(readFileSync(file, "utf8").replace(/^\ufeff/, ""))) || {};
}

function idOf(folder: string): string {
  const { name = basename(folder), version = "0" } = manifestOf(folder);
  return `${name}@${version}`;
}
