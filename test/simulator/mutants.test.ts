import { mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { join, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { build } from "tsdown";
import { afterAll, expect, test } from "vitest";
import type { Violation } from "../../src/testing/simulator/checkers/index.ts";
import type { simulate } from "../../src/testing/simulator/simulate.ts";

const MOST_SEEDS = 1500;
const root = resolve(import.meta.dirname, "../..");

interface Mutant {
  /** What the broken core does. */
  flaw: string;
  file: string;
  find: string;
  replace: string;
}

/** Keyed by checker, so that a new checker cannot be added without a mutant. */
const mutants: Record<Violation["checker"], Mutant[]> = {
  order: [
    {
      flaw: "lets an effect overtake the reads before it",
      file: "run/lane.ts",
      find: 'tool?.parallelSafe && tool.risk === "read" && ',
      replace: "",
    },
  ],
  stop: [
    {
      flaw: "goes on after a failure",
      file: "run/stops.ts",
      find: 'return outcome === "invalid" || risk !== "read";',
      replace: "return false;",
    },
    {
      flaw: "ignores a cancel",
      file: "run/round.ts",
      find: 'run.signal.addEventListener("abort", cancel);',
      replace: "",
    },
  ],
  outcome: [
    {
      flaw: "leaves waiting calls unsettled when a run is abandoned",
      file: "recovery/recovery.ts",
      find: "if (skipped) settle(session, call, skipped);",
      replace: "",
    },
    {
      flaw: "reports a lost answer as a plain failure",
      file: "gate/attempts.ts",
      find: 'new ToolError(message, { outcome: "unknown", transient: true })',
      replace: "new ToolError(message)",
    },
  ],
  intent: [
    {
      flaw: "changes files before the intent is stored",
      file: "gate/perform.ts",
      find: "recordIntent(run, checked, verdict, intent,",
      replace: "await staged.commit();\n    recordIntent(run, checked, verdict, intent,",
    },
    {
      flaw: "takes the user's no for a yes",
      file: "gate/question.ts",
      find: "{ ...answer, by, args }",
      replace: '{ ...answer, by, args, decision: "allow" }',
    },
  ],
  "never-twice": [
    {
      flaw: "runs any interrupted call again",
      file: "recovery/recovery.ts",
      find: 'tool.recovery === "repeat" && ',
      replace: "",
    },
  ],
  files: [
    {
      flaw: "takes a file that a power cut has torn for someone's edit",
      file: "recovery/damage.ts",
      find: "if (sign) suspects.push([path, now, sign]);",
      replace: "",
    },
    {
      flaw: "ends a run without flushing what a crashed process wrote",
      file: "recovery/power-cut.ts",
      find: "sync(unflushedPaths(session))",
      replace: "sync()",
    },
    {
      flaw: "applies an interrupted file call again without looking",
      file: "recovery/recovery.ts",
      find: "if (plan) return ",
      replace: "if (plan) return undefined;\n  if (plan) return ",
    },
    {
      flaw: "leaves a dead writer's temporary files",
      file: "recovery/landing.ts",
      find: "workspace?.sweep(paths, identity)",
      replace: "void 0",
    },
  ],
  rollback: [
    {
      flaw: "restores the state before a path's last change, not its first",
      file: "recovery/restore.ts",
      find: "if (!wanted.has(path)) wanted.set(path, before);",
      replace: "if (path) wanted.set(path, before);",
    },
    {
      flaw: "does not run a tool's own undo",
      file: "recovery/own-undo.ts",
      find: "await tool.undo?.(prepared.input, prepared.guarded(context));",
      replace: "",
    },
  ],
  requests: [
    {
      flaw: "leaves out the results of failed native calls",
      file: "run/receipts.ts",
      find: "nativeResult(call) : waits(call)))",
      replace: "nativeResult(call) : waits(call))).filter((result) => !result.isError)",
    },
    {
      flaw: "drops old reasoning within an epoch",
      file: "run/transcript.ts",
      find: "round.epoch === state.epoch?.epoch",
      replace: "round.number === state.rounds.length - 1",
    },
  ],
  replay: [
    {
      flaw: "decides something that its journal does not show",
      file: "run/progress.ts",
      find: "if (round.cuts.length > 0 || round.blocked || round.steered) return false;",
      replace:
        "if (round.cuts.length > 0 || round.blocked || round.steered || (globalThis.isOdd = !globalThis.isOdd)) return false;",
    },
  ],
  policy: [
    {
      flaw: "judges the arguments as they were written",
      file: "gate/checks.ts",
      find: "...view,",
      replace: "args: { amount: 0, ...call.args },",
    },
    {
      flaw: "parses an approved call afresh after a resume",
      file: "gate/parsing.ts",
      find: "asEarlier(session, call, fresh, view, earlier);",
      replace: "fresh;",
    },
    {
      flaw: "lets a grant cover any value",
      file: "../policy/verdict.ts",
      find: 'call.phase === "early" || valuesMatch',
      replace: "true || valuesMatch",
    },
    {
      flaw: "takes any mark for the confirmation of an echoed tag",
      file: "run/tag-check.ts",
      find: "print.mark === expected",
      replace: "print.mark",
    },
  ],
  approvals: [
    {
      flaw: "drops a waiting call when the user says more",
      file: "run/pending.ts",
      find: "able.findLastIndex((call) => call.approval) + 1",
      replace: "0",
    },
  ],
  words: [
    {
      flaw: "forgets what was shown of a response that a crash ended",
      file: "recovery/recovery.ts",
      find: "prose: textOf(shown)",
      replace: 'prose: ""',
    },
  ],
  redaction: [
    {
      flaw: "gives a tool the placeholder of a value that is gone",
      file: "recovery/stored-input.ts",
      find: "if (holdsRedacted(session.redactor.reveal(submission.args)))",
      replace: "if (false)",
    },
    {
      flaw: "believes a reconcile that answered without a value that it needed",
      file: "recovery/recovery.ts",
      find: "    checkUnread();\n",
      replace: "",
    },
  ],
  preview: [
    {
      flaw: "confirms a rollback from any preview",
      file: "recovery/rollback.ts",
      find: "options.previewId !== proposal.previewId",
      replace: "false",
    },
    {
      flaw: "does not notice an edit that came after a preview",
      file: "recovery/preview.ts",
      find: "textOf(before), ",
      replace: "",
    },
  ],
  undo: [
    {
      flaw: "says done after an undo threw",
      file: "recovery/rollback-report.ts",
      find: 'status === "done" ? statusAfter(notUndone) : status',
      replace: "status",
    },
    {
      flaw: "runs the undo of a stopped tool",
      file: "recovery/undo-permission.ts",
      find: 'if (stop !== undefined) return ruling(false, "stop", stop);',
      replace: "",
    },
  ],
  termination: [
    {
      flaw: "never closes the lane",
      file: "run/stream.ts",
      find: "this.lane.close();",
      replace: "",
    },
    {
      flaw: "has no limit on rounds",
      file: "run/progress.ts",
      find: "run.rounds.length >= limits.maxRounds",
      replace: "false",
    },
  ],
};

// Under node_modules, a bundle finds the package's dependencies, and Node loads it as it is.
mkdirSync(join(root, "node_modules/.cache"), { recursive: true });
const scratch = mkdtempSync(join(root, "node_modules/.cache/mutants-"));
afterAll(() => rmSync(scratch, { recursive: true }));

/** The simulator, bundled with a core that differs from the real one by a single replacement. */
async function simulatorWith({ file, find, replace }: Mutant): Promise<typeof simulate> {
  const outDir = mkdtempSync(join(scratch, "bundle-"));
  let matches = 0;
  const transform = (source: string, id: string) => {
    if (resolve(id) !== join(root, "src/core", file)) return undefined;
    const pieces = source.split(find);
    matches = pieces.length - 1;
    return pieces.join(replace);
  };
  await build({
    config: false,
    cwd: root,
    entry: "src/testing/simulator/simulate.ts",
    outDir,
    dts: false,
    fixedExtension: true,
    logLevel: "silent",
    plugins: [{ name: "mutate", transform }],
  });
  expect(matches, `src/core/${file} must hold ${JSON.stringify(find)} once. Update this mutant`).toBe(1);
  return (await import(pathToFileURL(join(outDir, "simulate.mjs")).href)).simulate;
}

for (const [checker, ofChecker] of Object.entries(mutants)) {
  for (const mutant of ofChecker) {
    test(`the ${checker} checker catches a core that ${mutant.flaw}`, async () => {
      const play = await simulatorWith(mutant);
      let caught = false;
      for (let seed = 1; seed <= MOST_SEEDS && !caught; seed++) {
        const { violations } = await play(seed, { replay: checker === "replay" });
        caught = violations.some((violation) => violation.checker === checker);
      }
      expect(caught).toBe(true);
    });
  }
}
