// Loopback stand-ins for the MCP Registry and for npm's, which follow their published APIs.
import { hash } from "node:crypto";
import { once } from "node:events";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { gzipSync } from "node:zlib";
import { Header, type HeaderData } from "tar";
import { onTestFinished } from "vitest";

type Fields = Record<string, unknown>;
type Ranges = Record<string, string>;

interface Manifest extends Fields {
  name: string;
  version?: string;
  scripts?: Ranges;
  dependencies?: Ranges;
  optionalDependencies?: Ranges;
  peerDependencies?: Ranges;
  peerDependenciesMeta?: Record<string, { optional?: boolean }>;
}

/** An HTTP server that ends with the test, and remembers what it was asked. */
export async function loopback(answer: (url: URL, response: ServerResponse, request: IncomingMessage) => void) {
  const requests: { path: string; authorization?: string }[] = [];
  const server = createServer((request, response) => {
    requests.push({ path: request.url ?? "", authorization: request.headers.authorization });
    answer(new URL(request.url ?? "", "http://127.0.0.1"), response, request);
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  const stop = () => new Promise<void>((done) => server.close(() => done()).closeAllConnections());
  onTestFinished(stop);
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, requests, stop };
}

export function sendJson(response: ServerResponse, body: unknown, status = 200): void {
  response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
}

export async function mcpRegistry({ token, pageSize = 100 }: { token?: string; pageSize?: number } = {}) {
  const published: { server: Fields & { name: string }; standing: Fields }[] = [];
  const listings = () =>
    published.map(({ server, standing }) => {
      const isLatest = published.findLast((other) => other.server.name === server.name)?.server === server;
      return {
        server,
        isLatest,
        isDeleted: standing.status === "deleted",
        _meta: { "io.modelcontextprotocol.registry/official": { ...standing, isLatest } },
      };
    });
  const served = ({ server, _meta }: Fields) => ({ server, _meta });

  const http = await loopback(({ pathname, searchParams: query }, response, request) => {
    if (token && request.headers.authorization !== `Bearer ${token}`) return sendJson(response, { error: "No." }, 401);
    const [isKnown, name, version] = /^\/v0\.1\/servers(?:\/([^/]+)\/versions(?:\/([^/]+))?)?$/.exec(pathname) ?? [];
    const wanted = version ? decodeURIComponent(version) : query.get("version");
    if (/^.{1,2}$/.test(query.get("search") ?? "")) return sendJson(response, { error: "Too short." }, 422);
    const matches = listings().filter(
      ({ server, isLatest, isDeleted }) =>
        (!isDeleted || query.get("include_deleted") === "true") &&
        (name
          ? server.name === decodeURIComponent(name)
          : server.name.toLowerCase().includes(query.get("search") ?? "")) &&
        (!wanted || (wanted === "latest" ? isLatest : server.version === wanted)),
    );
    if (!isKnown || (name && matches.length === 0)) return sendJson(response, { error: "Server not found" }, 404);
    if (version) return sendJson(response, served(matches[0]));
    const from = Number(query.get("cursor"));
    const to = from + Math.min(Number(query.get("limit") ?? 30), pageSize);
    const servers = (name ? matches.toReversed() : matches).slice(from, to).map(served);
    const nextCursor = to < matches.length ? String(to) : undefined;
    sendJson(response, { servers, metadata: { count: servers.length, nextCursor } });
  });
  return {
    ...http,
    /** The last one published under a name is its latest. The result can be changed, to deprecate or delete it. */
    publish(server: Fields & { name: string }, standing: Fields = {}): Fields {
      const entry = {
        server: { description: "A server.", version: "1.0.0", ...server },
        standing: { status: "active", ...standing },
      };
      published.push(entry);
      return entry.standing;
    },
  };
}

export async function npmRegistry({ token }: { token?: string } = {}) {
  const packages = new Map<string, Fields>();
  const tarballs = new Map<string, Buffer>();
  const http = await loopback(({ pathname }, response, request) => {
    if (token && request.headers.authorization !== `Bearer ${token}`) return sendJson(response, { error: "No." }, 401);
    if (tarballs.has(pathname)) return void response.end(tarballs.get(pathname));
    const name = decodeURIComponent(pathname.slice(1));
    const versions = packages.get(name);
    if (!versions) return sendJson(response, { error: "Not found" }, 404);
    sendJson(response, { name, "dist-tags": { latest: Object.keys(versions).at(-1) }, versions });
  });

  function add(manifest: Manifest, tarball: Buffer) {
    const { name, version = "1.0.0", scripts = {} } = manifest;
    const path = `/${name}/-/${name.split("/").at(-1)}-${version}.tgz`;
    const dist = { tarball: http.url + path, integrity: `sha512-${hash("sha512", tarball, "base64")}` };
    const hasInstallScript = ["preinstall", "install", "postinstall"].some((script) => script in scripts);
    packages.set(name, { ...packages.get(name), [version]: { ...manifest, hasInstallScript, dist } });
    tarballs.set(path, tarball);
    return { dist, tarball, replace: (bytes: Buffer) => void tarballs.set(path, bytes) };
  }

  return {
    ...http,
    publish(given: Manifest, files: TarFiles = {}) {
      const manifest = { version: "1.0.0", ...given };
      return add(manifest, tarballOf({ "package.json": JSON.stringify(manifest), ...files }));
    },
    /** A real package from this checkout's node_modules, with all that it needs. Gives its package.json. */
    publishInstalled(name: string): Manifest {
      const folders = new Set([installedFrom(dirname(fileURLToPath(import.meta.url)), name) as string]);
      for (const folder of folders) {
        const manifest = manifestIn(folder);
        add(manifest, packed(folder));
        const needs = { ...manifest.peerDependencies, ...manifest.dependencies, ...manifest.optionalDependencies };
        for (const need of Object.keys(needs)) {
          const found = !manifest.peerDependenciesMeta?.[need]?.optional || manifest.dependencies?.[need];
          const next = found && installedFrom(folder, need);
          if (next) folders.add(next);
        }
      }
      return manifestIn([...folders][0]);
    },
  };
}

/** Anything but text or bytes is the header of a special entry, such as a link. */
type TarFiles = Record<string, string | Buffer | HeaderData>;

export function tarballOf(files: TarFiles): Buffer {
  const blocks = Object.entries(files).flatMap(([path, content]) => {
    const isFile = typeof content === "string" || Buffer.isBuffer(content);
    const bytes = Buffer.from(isFile ? content : "");
    const header = new Header({
      path: `package/${path}`,
      type: "File",
      mode: 0o644,
      size: bytes.length,
      ...(!isFile && content),
    });
    const block = Buffer.alloc(512);
    header.encode(block);
    return [block, bytes, Buffer.alloc(-bytes.length & 511)];
  });
  return gzipSync(Buffer.concat([...blocks, Buffer.alloc(1024)]), { level: 1 });
}

const PACKED = new Map<string, Buffer>();

function packed(folder: string): Buffer {
  const filesIn = (within: string): [string, Buffer][] =>
    readdirSync(join(folder, within), { withFileTypes: true }).flatMap((entry) => {
      if (entry.isDirectory()) return entry.name === "node_modules" ? [] : filesIn(`${within}${entry.name}/`);
      return [[within + entry.name, readFileSync(join(folder, within, entry.name))]];
    });
  if (!PACKED.has(folder)) PACKED.set(folder, tarballOf(Object.fromEntries(filesIn(""))));
  return PACKED.get(folder) as Buffer;
}

const manifestIn = (folder: string): Manifest => JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));

function installedFrom(folder: string, name: string): string | undefined {
  const candidate = join(folder, "node_modules", name);
  if (existsSync(join(candidate, "package.json"))) return candidate;
  return dirname(folder) === folder ? undefined : installedFrom(dirname(folder), name);
}

/** The `server.json` of a package whose package.json is given. */
export function serverJsonOf({ name, version = "1.0.0", mcpName }: Manifest, declared: object = {}) {
  const npm = { registryType: "npm", registryBaseUrl: "https://registry.npmjs.org", identifier: name, version };
  return { name: String(mcpName), version, packages: [{ ...npm, transport: { type: "stdio" }, ...declared }] };
}
