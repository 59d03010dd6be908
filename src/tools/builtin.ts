import type { Tool } from "../core/tool.ts";
import type { FileWorkspace } from "../workspace/index.ts";
import { createSandbox } from "../workspace/sandbox/index.ts";
import { jobs } from "./command/jobs.ts";
import { type CommandOptions, runCommand } from "./command/run-command.ts";
import { deleteFile, makeDir, touchFile } from "./files/entries.ts";
import type { Hiding } from "./files/places.ts";
import { listDir, readFile } from "./files/read.ts";
import { copyFile, moveFile } from "./files/transfer.ts";
import { appendFile, editFile, writeFile } from "./files/write.ts";
import { glob, grep } from "./search/search.ts";

/** The file, search and shell tools. Without a sandbox, commands run unconfined in `env`, less its credentials. */
export function workspaceTools(
  workspace: FileWorkspace,
  options: Pick<CommandOptions, "env"> & Partial<CommandOptions> & Hiding,
): Tool[] {
  const { env, boundaries, sandbox = createSandbox({ workspace, env, kind: "none" }) } = options;
  return [
    writeFile(workspace),
    appendFile(workspace),
    editFile(workspace),
    makeDir(workspace),
    touchFile(workspace),
    copyFile(workspace),
    moveFile(workspace),
    deleteFile(workspace),
    readFile(workspace, options),
    listDir(workspace, options),
    glob(workspace, boundaries),
    grep(workspace, boundaries),
    runCommand(workspace, { ...options, sandbox }),
    jobs(sandbox),
  ];
}
