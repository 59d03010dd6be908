// Plays one recorded session through the real loop. The commands are data: nothing here can start a process.
import { createHash } from "node:crypto";
import { mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { prose } from "../script.mjs";

const LIMITS = { maxRounds: 10_000, maxFailedRounds: 10_000, maxRepeats: 10_000 };

/**
 * The model writes on behind the kinds of command in `goesOnBehind`, and states an expectation where Legato needs one.
 * Gives each request's first step, how many steps the response held, and the request's length in characters.
 */
export async function replay({ wireRuntime, memoryStore }, { task, steps }, goesOnBehind) {
  const requests = [];
  const answered = new Set();
  let next = 0;

  const model = {
    id: "recorded/scripted",
    async *stream({ messages }) {
      // A command that policy refused never reaches the sandbox, and the model moves on all the same.
      next = Math.max(next, (requests.at(-1)?.first ?? -1) + 1);
      let last = next;
      while (last < steps.length - 1 && goesOnBehind.includes(steps[last].kind)) last++;
      const written = steps.slice(next, last + 1);
      if (written.length > 0) requests.push({ first: next, written: written.length, characters: lengthOf(messages) });
      yield { type: "text", text: written.map((step) => asTag(step, goesOnBehind)).join("") || "Done." };
      yield { type: "stop", reason: "end", raw: "end" };
    },
  };

  const sandbox = {
    confinement: async () => ({ confined: true, overlay: true }),
    async run({ command }) {
      const step = steps[next];
      if (!command.trim().endsWith(step.command)) throw new Error(`Step ${next} was not the one to come.`);
      answered.add(next++);
      const staged = changesOf(step, next);
      return { code: step.exit, output: step.output, staged, signal: null, connected: [], notes: [], overlaid: true };
    },
    listJobs: async () => [],
    close: async () => {},
  };

  const root = mkdtempSync(join(tmpdir(), "legato-bench-"));
  const workspace = join(root, "workspace");
  mkdirSync(workspace);
  const options = { model, workspace, store: memoryStore(), env: { LEGATO_HOME: join(root, "home") }, limits: LIMITS };
  const runtime = wireRuntime({ ...options, policy: { mode: "auto" }, onApproval: () => true }, { sandbox });
  try {
    const { status, error } = await runtime.run(task).result;
    if (status !== "done") throw new Error(`A replay ended as ${status}: ${error?.message}`);
    return { requests, unanswered: steps.length - answered.size };
  } finally {
    await runtime.close();
    rmSync(root, { recursive: true, force: true });
  }
}

/** The recorded prose is replaced by as much of ours, since its code fences would hide a tag. */
function asTag({ said, command, kind }, goesOnBehind) {
  const expect = kind !== "edit" && goesOnBehind.includes(kind) ? ' expect="success"' : "";
  return `${prose(said.length + 1)}<act:run_command${expect}>\n${command}\n</act:run_command>\n`;
}

/** The recording does not say what an edit changed. One that succeeded is taken to have changed the files it names. */
function changesOf({ changes: names, exit }, number) {
  if (exit !== 0 || names.length === 0) return { changes: [], blobs: new Map() };
  const bytes = Buffer.from("Changed.\n");
  const hash = createHash("sha256").update(bytes).digest("hex");
  const folder = { path: `${number}`, before: null, after: { kind: "folder", mode: 0o755 } };
  const after = { kind: "file", hash, size: bytes.length, mode: 0o644 };
  const files = names.map((name) => ({ path: `${number}/${name}`, before: null, after }));
  return { changes: [folder, ...files], blobs: new Map([[hash, bytes]]) };
}

function lengthOf(messages) {
  return messages.reduce((sum, { parts }) => parts.reduce((more, { text = "" }) => more + text.length, sum), 0);
}
