import fs from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { onTestFinished } from "vitest";
import { ToolError } from "../../src/core/errors.ts";

export type Files = Record<string, string | Uint8Array>;

/** A folder that lasts for one test. A name that ends in `/` is a folder. */
export function tempFolder(files: Files = {}): string {
  const root = fs.realpathSync(fs.mkdtempSync(join(tmpdir(), "legato-test-")));
  onTestFinished(() => {
    unlock(root);
    fs.rmSync(root, { recursive: true });
  });
  for (const [path, content] of Object.entries(files)) {
    fs.mkdirSync(path.endsWith("/") ? join(root, path) : dirname(join(root, path)), { recursive: true });
    if (!path.endsWith("/")) fs.writeFileSync(join(root, path), content);
  }
  return root;
}

function unlock(folder: string): void {
  fs.chmodSync(folder, 0o700);
  for (const entry of fs.readdirSync(folder, { withFileTypes: true })) {
    if (entry.isDirectory()) unlock(join(folder, entry.name));
  }
}

/** Everything under a folder, in the form that `tempFolder` takes, with symlinks as `-> target`. */
export function contentsOf(root: string, under = ""): Record<string, string> {
  const contents: Record<string, string> = {};
  for (const entry of fs.readdirSync(join(root, under), { withFileTypes: true })) {
    const path = under + entry.name;
    if (entry.isDirectory()) Object.assign(contents, { [`${path}/`]: "" }, contentsOf(root, `${path}/`));
    else if (entry.isSymbolicLink()) contents[path] = `-> ${fs.readlinkSync(join(root, path))}`;
    else contents[path] = fs.readFileSync(join(root, path), "utf8");
  }
  return contents;
}

export const modeOf = (path: string) => fs.lstatSync(path).mode & 0o777;

/** `outcome: message` of the ToolError that `action` must throw. */
export function refusal(action: () => unknown): string {
  try {
    action();
  } catch (error) {
    if (error instanceof ToolError) return `${error.outcome}: ${error.message}`;
    throw error;
  }
  throw new Error("It was not refused.");
}

export async function laterRefusal(action: () => Promise<unknown>): Promise<string> {
  const error = await action().then(
    () => undefined,
    (thrown) => thrown,
  );
  return refusal(() => {
    if (error) throw error;
  });
}

export function systemError(code: string): Error {
  return Object.assign(new Error(code), { code });
}
