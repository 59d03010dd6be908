import { existsSync, statSync } from "node:fs";
import { basename, dirname, resolve } from "node:path";
import { LegatoError } from "../core/errors.ts";
import type { Field } from "../core/field.ts";
import type { Flow } from "../core/journal/conversation-records.ts";
import type { Principal } from "../core/tool.ts";
import { FLOWS } from "../inline/flows.ts";
import { MODES, type Mode } from "../policy/modes.ts";
import { type Defaults, readDefaults } from "../settings/defaults.ts";
import { parseSettings, readSettingsBytes } from "../settings/document.ts";
import {
  type CallPattern,
  type Expectations,
  exactText,
  pathOf,
  readCallPattern,
  readExpectations,
  timeoutOf,
} from "./expectations.ts";

const MOST_REPEATS = 100;

const RUN_KEYS = [
  "mode",
  "sandbox",
  "maxRounds",
  "maxTokens",
  "maxOutputTokens",
  "contextWindow",
  "reasoningEffort",
  "reasoningCalls",
] as const;
const SETUP_KEYS = [
  ...RUN_KEYS,
  "agent",
  "workspace",
  "principal",
  "context",
  "models",
  "flows",
  "policy",
  "tools",
  "mcpConfig",
  "lock",
  "instructions",
  "guidance",
  "approve",
  "timeout",
] as const;
const PROMPT_KEYS = ["text", "attach", "mode", "resume", "tools", "instructions"] as const;
const CASE_KEYS = ["name", "folder", "files", "prompt", "recording", "expect", ...SETUP_KEYS] as const;

/** A value that can be judged only later, with the field to blame. */
export interface Located {
  value: string;
  field: Field;
}

/** How trials run. A case's own keys replace the suite's. */
export interface Setup extends Pick<Defaults, (typeof RUN_KEYS)[number]> {
  /** A module that exports `createRuntime`'s options, or a tenant's file. */
  agent?: Located;
  /** Whether there are file and shell tools. By default as the `agent` has it, and without one there are. */
  workspace?: boolean;
  principal?: Principal;
  context?: unknown;
  models?: Located[];
  flows?: Flow[];
  /** Absolute paths. */
  policy?: string[];
  mcpConfig?: string[];
  lock?: string;
  tools?: Located[];
  instructions?: string;
  guidance?: boolean;
  /** The questions that are answered yes. When absent, nobody is there to ask. */
  approve?: CallPattern[];
  timeoutMs?: number;
}

interface Prompt {
  /** Absent if the run before is to be resumed. */
  text?: string;
  attach: Located[];
  mode?: Mode;
  /** As for a run in the library. */
  tools?: string[];
  instructions?: string;
}

export interface Case {
  name: string;
  field: Field;
  folder?: Located;
  files: Map<string, string>;
  prompts: Prompt[];
  recording?: Located;
  setup: Setup;
  expect: Expectations;
}

export interface Suite {
  name: string;
  /** What its paths are relative to. */
  folder: string;
  repeats: number;
  /** The share of a case's repeats that must pass. */
  passRate: number;
  cases: Case[];
}

export function readSuite(file: string): Suite {
  const bytes = readSettingsBytes(file);
  if (bytes) return parseSuite(bytes, file);
  throw new LegatoError("usage", `The suite ${file} does not exist. Check the path, or run \`legato eval builtin\`.`);
}

export function parseSuite(bytes: Uint8Array, file: string, { mayBeEmpty = false } = {}): Suite {
  const root = parseSettings(bytes, file);
  const folder = resolve(dirname(file));
  const fields = root.keys(["name", "repeats", "passRate", "cases", ...SETUP_KEYS]);
  const shared = readSetup(fields, folder);
  const cases: Case[] = [];
  for (const field of fields.cases?.items() ?? []) {
    const added = readCase(field, shared, folder);
    if (cases.some(({ name }) => name === added.name)) field.fail(`two cases are named ${added.name}. Rename one.`);
    cases.push(added);
  }
  if (cases.length === 0 && !mayBeEmpty) (fields.cases ?? root).fail("the suite has no cases. List them under cases.");
  const passRate = fields.passRate?.number() ?? 1;
  if (passRate <= 0 || passRate > 1) fields.passRate?.fail("passRate must be above 0 and at most 1, such as 0.8.");
  const name = fields.name?.text() ?? basename(file).replace(/\.ya?ml$/, "");
  return { name, folder, repeats: fields.repeats?.count(MOST_REPEATS) ?? 1, passRate, cases };
}

function readCase(field: Field, shared: Setup, base: string): Case {
  const fields = field.keys(CASE_KEYS);
  const needed = (key: "name" | "prompt" | "expect") => fields[key] ?? field.fail(`this case has no ${key}. Add one.`);
  const name = needed("name").text();
  const prompts = needed("prompt").items().map(readPrompt);
  if (!prompts[0]?.text) needed("prompt").fail("the first prompt has no text. Say what to do.");
  const files = new Map(fields.files?.entries().map(([path, content]) => [pathOf(path, content), exactText(content)]));
  for (const path of files.keys()) {
    const inside = [...files.keys()].find((other) => other.startsWith(`${path}/`));
    if (inside) fields.files?.fail(`${path} is a file, so it cannot hold ${inside}. Remove one of them.`);
  }
  return {
    name,
    field,
    folder: fields.folder && existingPath(fields.folder, base, "folder"),
    files,
    prompts,
    recording: fields.recording && existingPath(fields.recording, base, "file"),
    setup: { ...shared, ...readSetup(fields, base) },
    expect: readExpectations(needed("expect")),
  };
}

function readPrompt(field: Field): Prompt {
  if (typeof field.value !== "object" || field.value === null) return { text: field.text(), attach: [] };
  const { text, attach, mode, resume, tools, instructions } = field.keys(PROMPT_KEYS);
  if (resume?.flag() ? text || attach || tools || instructions : !text)
    field.fail("a prompt has either text, or resume: true. Give one.");
  return {
    text: text?.text(),
    mode: mode?.choice(MODES),
    tools: tools?.texts(),
    instructions: instructions?.text(),
    attach: attach?.items().map((item) => ({ value: pathOf(item.text(), item), field: item })) ?? [],
  };
}

function readSetup(fields: Partial<Record<(typeof SETUP_KEYS)[number], Field>>, base: string): Setup {
  const located = (list?: Field) => list?.items().map((field) => ({ value: field.text(), field }));
  const paths = (list?: Field) => list?.items().map((field) => existingPath(field, base, "file").value);
  for (const list of [fields.models, fields.flows]) {
    if (list?.texts().length === 0) list.fail(`${list.name} is empty. Name one, or remove the key.`);
  }
  const setup: Setup = {
    ...readDefaults(Object.fromEntries(RUN_KEYS.map((key) => [key, fields[key]])), { base, home: base }),
    agent: fields.agent && existingPath(fields.agent, base, "file"),
    workspace: fields.workspace?.flag(),
    principal: fields.principal && readPrincipal(fields.principal),
    context: fields.context?.value,
    models: located(fields.models),
    flows: fields.flows?.items().map((flow) => flow.choice(FLOWS)),
    policy: paths(fields.policy),
    mcpConfig: paths(fields.mcpConfig),
    lock: fields.lock && existingPath(fields.lock, base, "file").value,
    tools: located(fields.tools),
    instructions: fields.instructions?.text(),
    guidance: fields.guidance?.flag(),
    approve: fields.approve?.items().map((item) => readCallPattern(item, [])),
    timeoutMs: fields.timeout && timeoutOf(fields.timeout),
  };
  return Object.fromEntries(Object.entries(setup).filter(([, value]) => value !== undefined));
}

function readPrincipal(field: Field): Principal {
  const { tenant, user, roles } = field.keys(["tenant", "user", "roles"]);
  return {
    tenant: tenant?.text(),
    user: (user ?? field.fail("a principal needs a user.")).text(),
    roles: roles?.texts(),
  };
}

function existingPath(field: Field, base: string, kind: "file" | "folder"): Located {
  const value = resolve(base, field.text());
  if (!existsSync(value)) field.fail(`${value} does not exist. Paths start from the suite's folder.`);
  if (statSync(value).isDirectory() !== (kind === "folder")) field.fail(`${value} is not a ${kind}. Name a ${kind}.`);
  return { value, field };
}
