import type { HeldSession } from "../../src/core/conversation/context.ts";
import type { endingOf } from "../../src/core/conversation/progress.ts";
import type { receiptsFor } from "../../src/core/conversation/receipts.ts";
import type { historyOf } from "../../src/core/conversation/transcript.ts";
import type { statusOf } from "../../src/core/executor/approval.ts";
import type { toolErrorOf } from "../../src/core/executor/attempts.ts";
import type { SessionContext } from "../../src/core/executor/context.ts";
import type { parse } from "../../src/core/executor/parsing.ts";
import type { askApprover } from "../../src/core/executor/question.ts";
import type { Call } from "../../src/core/journal/call.ts";
import type { Journal } from "../../src/core/journal/journal.ts";
import type { JsonView } from "../../src/core/json-view.ts";
import type { drainUntilCancelled } from "../../src/core/loop/round.ts";
import type { settleModelCall } from "../../src/core/loop/settle-call.ts";
import type { recoverCall } from "../../src/core/recovery/recover-call.ts";
import type { planRestoration } from "../../src/core/recovery/restore.ts";
import type { storedInput } from "../../src/core/recovery/stored-input.ts";
import type { rollback } from "../../src/core/session/rollback.ts";
import type { judgeUndo } from "../../src/core/undo/permission.ts";
import type { previewIdOf } from "../../src/core/undo/preview.ts";
import { callWords } from "../../src/core/wording/calls.ts";
import type { Checker } from "../../src/testing/simulator/simulate.ts";
import type { Replacement } from "./mutated-simulator.ts";

export interface Mutant extends Replacement {
  /** What the broken core does. */
  flaw: string;
  /** A seed that caught it. If it no longer does, the test searches on, and prints the one to write here. */
  seed: number;
}

/** `make` is given the real function. */
function wrap<Real>(module: string, name: string, make: (real: Real) => Real): Replacement {
  return { module, name, make };
}

function stub(module: string, name: string, standIn: (...given: never[]) => unknown): Replacement {
  return { module, name, make: () => standIn };
}

const everyCallOverlaps = stub("core/executor/executor.ts", "overlapOf", () => "reads");

const interruptedCallsRunAgain = wrap<typeof recoverCall>(
  "core/recovery/recover-call.ts",
  "recoverCall",
  (real) => async (session, call, mayRunAgain) => (call.intent?.plan ? real(session, call, mayRunAgain) : undefined),
);

/** Keyed by checker, so that a new checker cannot be added without a mutant. */
export const mutants: Record<Checker, [Mutant, ...Mutant[]]> = {
  order: [{ flaw: "lets an effect overtake the calls before it", seed: 3, ...everyCallOverlaps }],
  stop: [
    { flaw: "goes on after a failure", seed: 27, ...stub("core/loop/stops.ts", "endsTheRound", () => false) },
    {
      flaw: "ignores a cancel",
      seed: 375,
      ...wrap<typeof drainUntilCancelled>("core/loop/round.ts", "drainUntilCancelled", (real) => (run, ...rest) => {
        return real({ ...run, signal: new AbortController().signal }, ...rest);
      }),
    },
  ],
  outcome: [
    {
      flaw: "leaves waiting calls unsettled when a new message abandons their run",
      seed: 27,
      ...wrap<typeof settleModelCall>("core/loop/settle-call.ts", "settleModelCall", (real) => (...given) => {
        return given[2].output === callWords.skipped("new-input") ? (undefined as never) : real(...given);
      }),
    },
    {
      flaw: "reports a lost answer as a plain failure",
      seed: 411,
      ...wrap<typeof toolErrorOf>("core/executor/attempts.ts", "toolErrorOf", (real) => (thrown) => {
        return real(Object(thrown).code === "ECONNRESET" ? new Error("It failed.") : thrown);
      }),
    },
  ],
  intent: [
    {
      flaw: "acts before the intent is stored",
      seed: 3,
      ...wrap<Journal["commit"]>("core/journal/journal.ts", "Journal.prototype.commit", (real) => {
        return async function (this: Journal, position) {
          if (position === undefined) await real.call(this);
        };
      }),
    },
    {
      flaw: "takes the user's no for a yes",
      seed: 3,
      ...wrap<typeof askApprover>("core/executor/question.ts", "askApprover", (real) => (gate, call, asked, ask) => {
        return real(gate, call, asked, async (question) => {
          await ask(question);
          return { decision: "allow" };
        });
      }),
    },
  ],
  "never-twice": [{ flaw: "runs any interrupted call again", seed: 119, ...interruptedCallsRunAgain }],
  files: [
    {
      flaw: "takes a file that a power cut has torn for someone's edit",
      seed: 115,
      ...stub("core/recovery/damage.ts", "signOfTearing", async () => undefined),
    },
    {
      flaw: "ends a run without flushing what a crashed process wrote",
      seed: 1015,
      ...stub("core/recovery/power-cut.ts", "flushFiles", async ({ workspace }: SessionContext) => workspace?.sync()),
    },
    {
      flaw: "applies an interrupted file call again without looking",
      seed: 195,
      ...stub("core/recovery/recover-call.ts", "reconcileFiles", async () => undefined),
    },
    {
      flaw: "leaves a dead writer's temporary files",
      seed: 307,
      ...stub("core/recovery/landing.ts", "sweepLeftovers", async () => {}),
    },
  ],
  rollback: [
    {
      flaw: "restores the state before a path's last change, not its first",
      seed: 95,
      ...wrap<typeof planRestoration>("core/recovery/restore.ts", "planRestoration", (real) => (workspace, changes) => {
        return real(workspace, [...new Map(changes.map((change) => [change.path, change])).values()]);
      }),
    },
    {
      flaw: "does not run a tool's own undo",
      seed: 115,
      ...stub("core/undo/own-undo.ts", "runOwnUndo", async () => undefined),
    },
  ],
  requests: [
    {
      flaw: "leaves out the results of failed native calls",
      seed: 3,
      ...wrap<typeof receiptsFor>("core/conversation/receipts.ts", "receiptsFor", (real) => (conversation) => {
        return real(conversation).filter((part) => part.type !== "result" || !part.isError);
      }),
    },
    {
      flaw: "drops old reasoning within an epoch",
      seed: 55,
      ...wrap<typeof historyOf>("core/conversation/transcript.ts", "historyOf", (real) => (conversation) => {
        const messages = real(conversation);
        for (const old of messages.slice(0, -2))
          if (old.role === "assistant") old.parts = old.parts.filter(({ type }) => type !== "reasoning");
        return messages;
      }),
    },
  ],
  claims: [
    {
      flaw: "takes every command's result for the expected one",
      seed: 27,
      ...stub("tools/command/expectation.ts", "checkExpectation", () => ({ prediction: "held" })),
    },
  ],
  surprises: [
    {
      flaw: "waits for a command whatever the model expects",
      seed: 3,
      ...stub("tools/command/expectation.ts", "hasExpectation", () => false),
    },
  ],
  replay: [
    {
      flaw: "decides something that its journal does not show",
      seed: 3,
      ...wrap<typeof endingOf>("core/conversation/progress.ts", "endingOf", (real) => {
        let hasGoneOn = false;
        return (...given) => {
          const ending = real(...given);
          if (ending?.status !== "done" || hasGoneOn) return ending;
          hasGoneOn = true;
          return undefined;
        };
      }),
    },
  ],
  policy: [
    {
      flaw: "judges the arguments as they were written",
      seed: 8,
      ...wrap<typeof parse>("core/executor/parsing.ts", "parse", (real) => async (session, call, ...rest) => {
        return { ...(await real(session, call, ...rest)), view: { args: { amount: 0, ...call.args } } };
      }),
    },
    {
      flaw: "parses an approved call afresh after a resume",
      seed: 8,
      ...stub("core/executor/parsing.ts", "asEarlier", (_session, _call, fresh) => fresh),
    },
    { flaw: "lets a grant cover any value", seed: 8, ...stub("policy/grant-values.ts", "valuesMatch", () => true) },
    {
      flaw: "confirms an echoed tag with a mark that anyone can guess",
      seed: 40,
      ...stub("core/loop/tag-check.ts", "markOf", () => "00000000"),
    },
  ],
  approvals: [
    {
      flaw: "drops a waiting call when the user says more",
      seed: 7,
      ...stub("core/loop/pending.ts", "callsToKeep", () => []),
    },
  ],
  words: [
    {
      flaw: "forgets what was shown of a response that a crash ended",
      seed: 11,
      ...wrap<(session: HeldSession, round: unknown) => unknown>("core/loop/interrupted.ts", "recordCrash", (real) => {
        return (session, round) => real({ ...session, store: { ...session.store, readShown: async () => [] } }, round);
      }),
    },
  ],
  redaction: [
    {
      flaw: "gives a tool the placeholder of a value that is gone",
      seed: 6,
      ...stub("core/recovery/stored-input.ts", "guardedInput", (_session, { args }: JsonView) => {
        return { input: args, args, lost: [] };
      }),
    },
    {
      flaw: "believes a reconcile that answered without a value that it needed",
      seed: 162,
      ...wrap<typeof storedInput>("core/recovery/stored-input.ts", "storedInput", (real) => async (...given) => {
        return { ...(await real(...given)), checkUnread() {} };
      }),
    },
  ],
  preview: [
    {
      flaw: "confirms a rollback from any preview",
      seed: 18,
      ...wrap<typeof rollback>("core/session/rollback.ts", "rollback", (real) => (session, options) => {
        return real(session, { ...options, previewId: undefined });
      }),
    },
    {
      flaw: "does not notice an edit that came after a preview",
      seed: 94,
      ...wrap<typeof previewIdOf>("core/undo/preview.ts", "previewIdOf", (real) => (session, facts) => {
        return real(session, facts, []);
      }),
    },
  ],
  undo: [
    {
      flaw: "says done after an undo threw",
      seed: 6,
      ...stub("core/undo/rollback-report.ts", "statusAfter", () => "done"),
    },
    {
      flaw: "runs the undo of a stopped tool",
      seed: 26,
      ...wrap<typeof judgeUndo>("core/undo/permission.ts", "judgeUndo", (real) => (session, ...rest) => {
        return real({ ...session, oversight: undefined }, ...rest);
      }),
    },
  ],
  termination: [
    { flaw: "never closes the lane", seed: 3, ...stub("core/loop/lane.ts", "Lane.prototype.close", () => {}) },
    {
      flaw: "goes past its limit on rounds",
      seed: 99,
      ...wrap<typeof endingOf>("core/conversation/progress.ts", "endingOf", (real) => (run, limits) => {
        return real(run, { ...limits, maxRounds: limits.maxRounds + 1 });
      }),
    },
  ],
  "call-keys": [
    {
      flaw: "forgets a key once its call has an outcome",
      seed: 1,
      ...wrap<(...given: unknown[]) => Call | undefined>(
        "core/session/outside-calls.ts",
        "OutsideCalls.prototype.find",
        (real) =>
          function (this: unknown, ...given) {
            const call = real.apply(this, given);
            return call?.settlement ? undefined : call;
          },
      ),
    },
    { flaw: "runs an interrupted call again when its key comes back", seed: 289, ...interruptedCallsRunAgain },
  ],
  "call-order": [{ flaw: "runs calls that are made side by side all at once", seed: 5, ...everyCallOverlaps }],
  "call-approval": [
    {
      flaw: "takes an open question for a yes",
      seed: 13,
      ...wrap<typeof statusOf>("core/executor/approval.ts", "statusOf", (real) => (approval, now) => {
        const status = real(approval, now);
        if (status === "waiting") approval.answers.push({ decision: "allow", by: "nobody" } as never);
        return real(approval, now);
      }),
    },
  ],
};
