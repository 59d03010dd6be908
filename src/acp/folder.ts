import { readFileSync, statSync } from "node:fs";
import { isAbsolute, join, resolve } from "node:path";
import { LegatoError, ToolError } from "../core/errors.ts";
import type { Workspace } from "../core/workspace.ts";
import { isSensitive } from "../policy/sensitive.ts";
import { codeOf } from "../system/errors.ts";
import { isInside, realPath } from "../system/paths.ts";
import type { Masking } from "../trace/index.ts";
import { withHiddenCopies } from "../workspace/hidden-copies.ts";
import { openWorkspace } from "../workspace/index.ts";

export function workspaceAt(cwd: string) {
  if (!isAbsolute(cwd)) throw new LegatoError("usage", `cwd must be an absolute path, not ${JSON.stringify(cwd)}.`);
  return openWorkspace(cwd);
}

/** A session's workspace as the editor names it, and what may be shown of its files. */
export class Folder {
  constructor(
    /** It may lead through a symlink, and the editor knows its files only by that way. */
    private readonly cwd: string,
    private readonly workspace: Workspace,
    readonly masking: Masking,
    private readonly stateFolder: string,
  ) {}

  absolute(path: string): string {
    return resolve(this.cwd, path);
  }

  /** Nothing for a file outside the workspace. */
  relative(file: string): string | undefined {
    return orNothing(() => this.workspace.resolve(realPath(file), "read"));
  }

  hides(file: string): boolean {
    if (isInside(realPath(file), realPath(this.stateFolder))) return true;
    const path = this.relative(file);
    if (path === undefined) return isSensitive(file);
    return withHiddenCopies(this.workspace, this.masking.isHidden ?? isSensitive)(path);
  }

  /** Nothing, unless it is a plain file of the workspace, not hidden and within the limit. */
  read(file: string, mostBytes: number): Uint8Array | undefined {
    const path = this.relative(file);
    if (path === undefined || this.hides(file)) return undefined;
    const real = join(this.workspace.root, path);
    return orNothing(() => {
      const stat = statSync(real);
      return stat.isFile() && stat.size <= mostBytes ? readFileSync(real) : undefined;
    });
  }

  mask(text: string): string {
    return this.masking.secrets?.mask(text) ?? text;
  }
}

function orNothing<Value>(look: () => Value): Value | undefined {
  try {
    return look();
  } catch (error) {
    if (error instanceof ToolError || codeOf(error)) return undefined;
    throw error;
  }
}
