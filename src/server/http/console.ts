import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join, sep } from "node:path";
import { fileURLToPath } from "node:url";
import type { Handler } from "hono";
import { getMimeType } from "hono/utils/mime";

/** Beside the bundle, or, when this runs from source, where the build puts it. */
const FOLDERS = ["console", "../../../dist/console"].map((path) => fileURLToPath(new URL(path, import.meta.url)));

/** Serves the built console. Only names that were listed at the start are ever opened. */
export function consoleFiles(): Handler {
  const folder = FOLDERS.find((candidate) => existsSync(join(candidate, "index.html")));
  const names = folder ? readdirSync(folder, { recursive: true, encoding: "utf8" }) : [];
  const files = new Map(names.map((name) => [`/${name.replaceAll(sep, "/")}`, join(folder ?? "", name)]));
  return (c) => {
    const path = c.req.path === "/" ? "/index.html" : c.req.path;
    const [file, type] = [files.get(path), getMimeType(path)];
    if (!file || !type) return c.notFound();
    // An asset's name holds a hash of its content.
    const caching = path.startsWith("/assets/") ? "public, max-age=31536000, immutable" : "no-cache";
    return c.body(readFileSync(file), 200, { "content-type": type, "cache-control": caching });
  };
}
