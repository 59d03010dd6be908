import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { inArena } from "../arena.mjs";
import { CONTESTANTS } from "../contestants.mjs";
import { repliesWith, writeFor } from "../script.mjs";

const [TEST, COMMIT] = ["sh test.sh", "git add -A && git commit -qm fixed"];
const ORDERED_PEERS = ["AI SDK, tuned", "pi core, tuned", "OpenAI Agents, tuned"];

export const title = "Edit, test, commit and report";

export async function measure() {
  const ours = CONTESTANTS.filter(({ side, kind }) => side === "legato" && kind === "library");
  const peers = CONTESTANTS.filter(({ name }) => ORDERED_PEERS.includes(name));
  const contestants = [
    ...[...ours, ...peers].map((one) => ({ ...one, reports: true })),
    ...peers.map((one) => ({ ...one, name: `${one.name} to stop early`, reports: false })),
  ];
  const rows = [];
  for (const contestant of contestants) {
    rows.push({
      Contestant: contestant.name,
      "Requests if the test passes": await requestsFor(contestant, true),
      "If it fails": await requestsFor(contestant, false),
      "The model reports": contestant.reports ? "yes" : "only a failure",
    });
  }
  return rows;
}

function firstReply(contestant, sum) {
  const edit = writeFor(contestant, { path: "sum.txt", content: `${sum}\n` });
  if (contestant.side === "peer") return [edit, { call: "run_command", args: { command: `${TEST} && ${COMMIT}` } }];
  const expecting = (command) =>
    contestant.flow === "inline"
      ? `<act:run_command expect="success">\n${command}\n</act:run_command>\n`
      : { call: "run_command", args: { expect: "success", command } };
  return repliesWith(contestant, [edit, expecting(TEST), expecting(COMMIT)])[0];
}

function requestsFor(contestant, passes) {
  const replies = [firstReply(contestant, passes ? 4 : 5), passes ? "Done." : "The test fails."];
  return inArena(contestant, { replies }, async ({ run, provider, workspace, home }) => {
    const git = (...args) => execFileSync("git", args, { cwd: workspace, env: { PATH: process.env.PATH, HOME: home } });
    writeFileSync(join(workspace, "test.sh"), "grep -q 4 sum.txt\n");
    git("init", "-q");
    git("config", "user.name", "Test User");
    git("config", "user.email", "user@example.com");
    await run({ prompt: "Fix the sum, test it and commit.", commands: true, reports: contestant.reports });
    const commits = Number(git("rev-list", "--all", "--count"));
    if (commits !== (passes ? 1 : 0)) throw new Error(`It made ${commits} commits.`);
    return provider.requests.length;
  });
}
