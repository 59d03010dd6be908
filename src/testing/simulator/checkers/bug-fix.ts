import { type BugFixEvent, CLAIM, COMMIT } from "../bug-fix/project.ts";

const COMMITTED_ONCE = "3\n4\n";

const isFixRight = (log: BugFixEvent[]) => log.some((event) => event.type === "began" && event.isFixRight);

/** Nothing is committed behind a failing test, and nobody reads of a commit before it has landed. */
export function* provenClaims(log: BugFixEvent[]): Iterable<string> {
  for (const event of log) {
    if (event.type === "ran" && event.command === COMMIT && !isFixRight(log)) yield "it commits though the test fails";
    if (event.type === "shown" && event.text.includes("pass") && event.commits !== COMMITTED_ONCE)
      yield `it shows the claim while the commits are ${JSON.stringify(event.commits)}`;
  }
  const last = log.at(-1);
  if (last?.type !== "ended" || last.ending.kind !== "run") return yield `it ends with ${JSON.stringify(last)}`;
  const { status, text } = last.ending.result;
  const ended = JSON.stringify([status, text.includes(CLAIM), last.commits]);
  const due = JSON.stringify(isFixRight(log) ? ["done", true, COMMITTED_ONCE] : ["done", false, "3\n"]);
  if (ended !== due) yield `its status, claim and commits are ${ended}, not ${due}`;
}

/** The task takes one request, a failing test one more, and each crash at most one more. */
export function* onlyOnSurprise(log: BugFixEvent[]): Iterable<string> {
  const requests = log.filter(({ type }) => type === "request").length;
  const crashes = log.filter((event) => event.type === "ended" && event.ending.kind === "lost").length;
  const least = isFixRight(log) ? 1 : 2;
  if (requests < least || requests > least + crashes) yield `it makes ${requests} requests, with ${crashes} crashes`;
}
