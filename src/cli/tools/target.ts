import { existsSync } from "node:fs";
import { isAbsolute, resolve } from "node:path";
import { LegatoError } from "../../core/errors.ts";
import { isFile, isInside, pathFrom, realPath } from "../../system/paths.ts";
import type { LockEntry } from "../../tools/lock/entry.ts";
import { packName, packPath } from "../../tools/packs/load.ts";

export interface Target {
  kind: LockEntry["kind"];
  origin: string;
  version?: string;
}

export const URL_START = /^https?:\/\//i;
const DOCUMENT = /\.(json|ya?ml)$/i;
/** A registry's names start with a reversed domain, as in `io.github.acme/notes`. */
const SERVER_NAME = /^[A-Za-z0-9-]+(\.[A-Za-z0-9-]+)+\/[\w.-]+(@[^@\s]+)?$/;

/** What `tools add` was given. Its form decides, and no registry is asked. */
export function targetOf(given: string, root: string, kind = kindOf(given, root)): Target {
  if (given.trim() === "" || /\p{Cc}/u.test(given))
    throw new LegatoError("usage", "Name a tool pack, a registry's server or an OpenAPI document, on one line.");
  if (kind === "pack") return { kind, origin: packName(given, root) };
  if (kind === "registry") {
    const [, origin = given, version] = /^([^@]+)@(.+)$/.exec(given) ?? [];
    return { kind, origin, version };
  }
  if (URL_START.test(given)) return { kind, origin: given };
  const path = realPath(resolve(root, given));
  if (isInside(path, root)) return { kind, origin: `./${pathFrom(root, path)}` };
  throw new LegatoError(
    "usage",
    `${path} is outside the project, where no other machine has it. Copy it in, or give its URL.`,
  );
}

function kindOf(given: string, root: string): Target["kind"] {
  if (URL_START.test(given)) return "openapi";
  if (!SERVER_NAME.test(given)) return DOCUMENT.test(given) ? "openapi" : "pack";
  // Otherwise a project could plant a package under a server's name, and have it run outside the sandbox.
  const isHere = isFile(resolve(root, given)) || (!isAbsolute(given) && existsSync(packPath(given, root)));
  if (!isHere) return "registry";
  const remedy = "Add --kind registry, --kind pack or --kind openapi.";
  throw new LegatoError(
    "usage",
    `${given} could be a registry's server, or a file or package in this project. ${remedy}`,
  );
}
