// What every library is given: the same job, the same instructions and the same tool.
import { exec } from "node:child_process";
import { appendFile, mkdir, writeFile } from "node:fs/promises";
import { dirname, resolve, sep } from "node:path";
import { json } from "node:stream/consumers";
import { promisify } from "node:util";

/** `{ url, prompt, tool, tuned, flow, state, resume, commands, reports }`. With `state`, the run is kept in that folder. */
export const job = await json(process.stdin);

export const KEY = "dummy";
export const MAX_STEPS = 10_000;
export const INSTRUCTIONS = "You work on the files of the user's workspace.";

export const fileTool = {
  name: job.tool,
  description: job.tool === "append_file" ? "Append to a file." : "Write a whole file.",
  parameters: {
    type: "object",
    properties: { path: { type: "string" }, content: { type: "string" } },
    required: ["path", "content"],
    additionalProperties: false,
  },
  async execute({ path, content }) {
    const target = resolve(path);
    if (!target.startsWith(process.cwd() + sep)) throw new Error(`${path} is outside the workspace.`);
    await mkdir(dirname(target), { recursive: true });
    await (job.tool === "append_file" ? appendFile : writeFile)(target, content);
    return "ok";
  },
};

const commandTool = {
  name: "run_command",
  description: "Run a shell command.",
  parameters: {
    type: "object",
    properties: { command: { type: "string" } },
    required: ["command"],
    additionalProperties: false,
  },
  async execute({ command }) {
    await promisify(exec)(command);
    return "ok";
  },
};

export const tools = job.commands ? [fileTool, commandTool] : [fileTool];

/** Ending on the first round that succeeds would cut short a model that makes one call at a time. */
export const endsEarly = job.tuned && !job.state && !job.reports;
