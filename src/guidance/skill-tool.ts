import { readdirSync, statSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { ToolError } from "../core/errors.ts";
import { invalid } from "../core/refusals.ts";
import type { ExecutingTool } from "../core/tool.ts";
import { guidanceProblems, guidanceWords } from "../core/wording/guidance.ts";
import { isInside, pathFrom } from "../system/paths.ts";
import { flatInput, string } from "../tools/flat-input.ts";
import { pageChars } from "../tools/traits.ts";
import { otherFormOf } from "../workspace/names.ts";
import { splitFrontMatter } from "./front-matter.ts";
import { asUnusable, exists, locate, readText } from "./reading.ts";
import { MOST_SKILL_CHARACTERS, SKILL_FILE } from "./skill-file.ts";
import type { Skill } from "./skills.ts";

interface Input {
  name: string;
  file?: string;
}

export function skillTool(skills: Skill[], workspace: string | undefined): ExecutingTool<Input> {
  const inWorkspace = (path: string) =>
    workspace !== undefined && isInside(path, workspace) ? pathFrom(workspace, path) || "." : undefined;

  function withTarget<Value>({ name, file }: Input, use: (real: string, skill: Skill) => Value): Value {
    const skill = skills.find((candidate) => candidate.name.normalize() === name.normalize());
    const names = skills.map((known) => known.name);
    if (!skill) throw invalid(guidanceWords.unknownSkill(name, names));
    const unreadable = (cause: string) => new ToolError(guidanceWords.unreadable(file || SKILL_FILE, cause));
    const path = file ? resolve(skill.folder, file) : skill.file;
    // Before the disk is asked, so that the answer tells nothing of what exists elsewhere.
    if (file && !isInside(path, skill.folder)) throw unreadable(guidanceProblems.outsideSkill);
    try {
      const fence = { folder: file ? skill.folder : skill.file, breach: guidanceProblems.outsideSkill };
      const real = path.includes("\0") ? undefined : locate(asStored(path), fence);
      if (!real) throw unreadable(guidanceProblems.missing);
      return use(real, skill);
    } catch (error) {
      throw error instanceof ToolError ? error : unreadable(asUnusable(error).message);
    }
  }

  function contents(real: string, skill: Skill): string {
    if (statSync(real).isDirectory()) return guidanceWords.entries(namesIn(real));
    const text = readText(real, MOST_SKILL_CHARACTERS);
    if (real !== skill.file) return text;
    const [folder, others] = [inWorkspace(skill.folder), namesIn(skill.folder).filter((name) => name !== SKILL_FILE)];
    const notes = others.length > 0 ? [folder && guidanceWords.folder(folder), guidanceWords.entries(others)] : [];
    return [splitFrontMatter(text).body, ...notes].filter(Boolean).join("\n\n");
  }

  return {
    name: "load_skill",
    version: "1",
    description: guidanceWords.loadSkill,
    instructs: true,
    source: "local",
    risk: "read",
    feedback: "informative",
    parallelSafe: true,
    recovery: "repeat",
    outputPolicy: { maxChars: pageChars, modelSummary: "full" },
    timeoutMs: 60_000,
    body: [],
    ...flatInput({ name: string }, { file: string }),
    // Rules about the workspace's files hold for a skill that lives among them.
    effects: (input) => {
      const path = withTarget(input, inWorkspace);
      return path ? [{ kind: "read", path }] : [];
    },
    execute: async (input) => ({ output: withTarget(input, contents), summary: guidanceWords.loaded(input.name) }),
  };
}

/** An absolute path, with each name in the Unicode form that the disk has. */
function asStored(path: string): string {
  if (exists(path) || dirname(path) === path) return path;
  const [folder, name] = [asStored(dirname(path)), basename(path)];
  if (exists(join(folder, name)) || !exists(folder)) return join(folder, name);
  return join(folder, otherFormOf(name, () => readdirSync(folder)) ?? name);
}

function namesIn(folder: string): string[] {
  return readdirSync(folder, { withFileTypes: true })
    .filter(({ name }) => !name.startsWith("."))
    .map((entry) => (entry.isDirectory() ? `${entry.name}/` : entry.name))
    .sort();
}
