import fs from "node:fs";
import { tmpdir } from "node:os";
import { dirname, isAbsolute, join, relative, resolve, sep } from "node:path";
import { LegatoError } from "../../core/errors.ts";
import type { JournalRecord } from "../../core/journal/records.ts";
import { listOf, plural } from "../../core/text.ts";
import { caseOf } from "../../eval/case-of.ts";
import { fileHistoryOf } from "../../eval/file-history.ts";
import { scriptOf } from "../../eval/responses.ts";
import { parseSuite } from "../../eval/suite.ts";
import { type Recording, recordingOf, writeRecording } from "../../replay/recording.ts";
import { readSettingsBytes } from "../../settings/document.ts";
import { isFile } from "../../system/paths.ts";
import { type Host, screensOf } from "../host.ts";
import { type StoreFlags, sessionNamed, withStore } from "../place.ts";
import { copyFolder } from "./folder.ts";
import { setupOf } from "./session-setup.ts";
import { rebuildStart, withConfirmedEnd } from "./starting-files.ts";
import { appendCase } from "./suite-file.ts";

interface Flags extends StoreFlags {
  name?: string;
  agent?: string;
  withWorkspace?: boolean;
}

export async function add(host: Host, session: string, suiteFile: string, flags: Flags): Promise<number> {
  const { out, err } = screensOf(host);
  if (!/\.ya?ml$/.test(suiteFile)) throw usage(`${suiteFile} is not a YAML file. Name one, such as evals/suite.yaml.`);
  const file = resolve(host.cwd(), suiteFile);
  const name = flags.name ?? session.replace(/[^\w.-]/g, "-");
  if (!/^\w[\w.-]{0,127}$/.test(name)) throw usage("The name is a folder's too. Use letters, digits and _ . - only.");
  if (flags.agent !== undefined && !isFile(resolve(host.cwd(), flags.agent)))
    throw usage(
      `${flags.agent} does not exist. Name the module that exports your agent's options, or a tenant's file.`,
    );
  const bytes = readSettingsBytes(file) ?? new Uint8Array();
  const folder = join(dirname(file), name);
  const { cases } = parseSuite(bytes, file, { mayBeEmpty: true });
  if (cases.some((other) => other.name === name) || fs.existsSync(folder))
    throw usage(`There is already a case or a folder named ${name} beside ${suiteFile}. Give another --name.`);

  const warnings = await withStore(host, flags, async (store) => {
    const recording = await recordingOf(store, await sessionNamed(store, session, flags));
    try {
      const { entry, warnings } = await writeCase(host, recording, folder, flags);
      appendCase(file, bytes, { name, ...entry });
      return warnings;
    } catch (error) {
      fs.rmSync(folder, { recursive: true, force: true });
      throw error;
    }
  });

  for (const warning of warnings) err.line(`legato: ${warning}`);
  if (flags.json) out.json({ case: name, suite: file, folder, warnings });
  else {
    out.line(`Added ${name} to ${suiteFile}. Its files and recording are in ${relative(host.cwd(), folder)}.`);
    out.line(`\`legato eval ${suiteFile} --case ${name}\` runs it, with real tools.`);
  }
  return 0;
}

async function writeCase(host: Host, recording: Recording, folder: string, { withWorkspace, agent }: Flags) {
  const { info, records } = recording;
  const script = scriptOf(recording);
  if (script.runs.length === 0) throw usage(`Session ${info.session} has no prompt, so it cannot be a case.`);
  const history = withConfirmedEnd(recording, fileHistoryOf(records));
  const files = join(folder, "files");
  if (withWorkspace) copyWorkspace(info.workspace?.root, files);
  else fs.mkdirSync(files, { recursive: true });
  const lost = await rebuildStart(recording, history, files);
  const fromSuite = (path: string) => {
    const steps = relative(dirname(folder), path);
    return isAbsolute(steps) || steps.startsWith("..") ? steps.split(sep).join("/") : `./${steps.split(sep).join("/")}`;
  };
  const { expect, ...conversation } = await caseOf(recording, script, history);
  const setup = setupOf(host, recording, { files, fromSuite, rounds: expect.maxRounds });
  // Git keeps no empty folder, so a suite must not depend on one.
  const isEmpty = fs.readdirSync(files).length === 0;
  if (isEmpty) fs.rmdirSync(files);
  await writeRecording(recording, join(folder, "recording.jsonl"));

  const paths = {
    agent: agent && fromSuite(resolve(host.cwd(), agent)),
    folder: isEmpty ? undefined : fromSuite(files),
    recording: fromSuite(join(folder, "recording.jsonl")),
  };
  const ranCommands = expect.calls?.some(({ tool, outcome }) => tool === "run_command" && !outcome);
  const wasEdited = records.some(({ type, content = {} }) => type === "approval.answered" && "args" in content);
  const hadContext = (records as JournalRecord[]).some(
    (one) => one.type === "run.started" && one.facts.setup.hasContext,
  );
  const warnings = [
    hadContext && "The session had a context, which is never stored. Write it under the case's context.",
    lost.length > 0 && `The content of ${listOf(lost)} is not in the journal. Put it in ${files}.`,
    history.disturbed.length > 0 &&
      `${plural(history.disturbed.length, "file")} changed during the session, by other hands, so the case may fail: ${listOf(history.disturbed)}.`,
    wasEdited && "An approver changed a call's arguments. The case approves it as the model wrote it, and so may fail.",
    ranCommands &&
      !withWorkspace &&
      "The journal does not know which files commands read. If the case needs them, add it with --with-workspace.",
  ];
  return {
    entry: { ...paths, ...conversation, ...setup, expect },
    warnings: warnings.filter((line) => typeof line === "string"),
  };
}

/** By way of a temporary folder, since the suite may lie inside the workspace. */
function copyWorkspace(root: string | undefined, files: string): void {
  if (!root || !fs.existsSync(root)) throw usage("The session's workspace is gone. Leave --with-workspace out.");
  const copy = fs.mkdtempSync(join(tmpdir(), "legato-eval-"));
  try {
    copyFolder(root, copy);
    fs.rmSync(join(copy, ".git"), { recursive: true, force: true });
    fs.mkdirSync(files, { recursive: true });
    copyFolder(copy, files);
  } finally {
    fs.rmSync(copy, { recursive: true, force: true });
  }
}

function usage(message: string): LegatoError {
  return new LegatoError("usage", message);
}
