import { checkHistory } from "./checkers/index.ts";
import { decidedAndIntended } from "./checkers/intent.ts";
import { keysHold, submissionOrder } from "./checkers/outside-calls.ts";
import type { History, KeyedCall, Operation } from "./history.ts";
import { drawAnswer } from "./questions.ts";
import { composeCalls } from "./script.ts";
import { playSession, type Situation } from "./user.ts";
import type { Workload } from "./workload.ts";
import type { World } from "./world.ts";

/** An agent outside Legato makes calls through `runtime.session`, with the tools and the faults of the main session. */
export const outsideCalls = {
  name: "outside calls",
  play: (world, key) => playSession(world, key, nextOperation),
  check({ history, scenario }) {
    // Outside calls have an order of their own, and one that fails stops no other.
    const { order: _order, stop: _stop, intent: _intent, ...shared } = checkHistory(history, scenario);
    return {
      ...shared,
      "call-keys": keysHold(history),
      "call-order": submissionOrder(history),
      "call-approval": decidedAndIntended(history, scenario),
    };
  },
  coverage({ events }) {
    const results = events.filter((event) => event.type === "result");
    const earlier = (index: number) => results.slice(0, index).findLast(({ key }) => key === results[index]?.key);
    const count = (outcome: string, before?: string) =>
      results.filter(({ result }, at) => result.outcome === outcome && earlier(at)?.result.outcome === before).length;
    const submittedIn = (call: string) =>
      events.find(
        (event) => event.type === "stored" && "call" in event.record.facts && event.record.facts.call === call,
      )?.process;
    return {
      "outside call: approved, then run": count("ok", "pending"),
      "outside call: denied after waiting": count("denied", "pending"),
      "outside call: dropped while waiting": count("skipped", "pending"),
      "outside call: same result again": count("ok", "ok"),
      "outside call: unknown": count("unknown"),
      "outside call: ok on a retry after a crash": results.filter(
        ({ result, process }, at) => result.outcome === "ok" && !earlier(at) && submittedIn(result.call) !== process,
      ).length,
      "outside call: rolled back": results.filter(({ result }) => "undone" in result).length,
    };
  },
} satisfies Workload;

function nextOperation(world: World, { ending, injectsFaults }: Situation): Operation | undefined {
  const { random, history } = world;
  const unfinished = unfinishedCalls(history);
  if (ending?.kind === "called" && unfinished.length === 0 && (!injectsFaults || random.chance(0.4))) return undefined;
  if (!injectsFaults && unfinished.length > 0) return { kind: "calls", calls: mixed(world, [], unfinished) };

  const answer = injectsFaults ? drawAnswer(world) : undefined;
  const mayRollBack = injectsFaults && history.calls.size > 0;
  const choice = random.weighted({ calls: 4, answer: answer ? 6 : 0, rollback: mayRollBack ? 1 : 0 });
  if (choice === "answer") return answer;
  if (choice === "rollback") return { kind: "rollback", options: { dryRun: random.chance(0.1) } };

  // A few retries repeat a call that has finished, or one of this very batch.
  const calls = composeCalls(world).map((call) => ({ ...call, key: world.freshName("key-") }));
  const repeats = [...history.keyed.values(), ...calls].filter(() => random.chance(0.15));
  return { kind: "calls", calls: mixed(world, calls, [...unfinished.filter(() => random.chance(0.7)), ...repeats]) };
}

/** Retries come in any order, anywhere among the new calls. */
function mixed({ random }: World, calls: KeyedCall[], retries: KeyedCall[]): KeyedCall[] {
  for (const call of retries) calls.splice(random.between(0, calls.length), 0, call);
  return calls;
}

/** The calls that the agent has made, and has not been given an outcome for. */
function unfinishedCalls({ events, keyed }: History): KeyedCall[] {
  const finished = events.flatMap((event) =>
    event.type === "result" && event.result.outcome !== "pending" ? event.key : [],
  );
  return [...keyed.values()].filter(({ key }) => !finished.includes(key));
}
