import { Option } from "commander";
import { SESSION_STATUSES } from "../../trace/statuses.ts";
import { addCommand, type Definer } from "./definer.ts";
import { collect, journalOptions, periodOptions, previewOption, reportOptions, wholeNumber } from "./options.ts";

export function defineSessions({ program, host, exit }: Definer): void {
  addCommand(program, "rollback <session>", "undo a session's changes", [
    new Option("--to <call>", "keep this call and those before it, as in --to c3"),
    new Option("--undo", "take the last rollback back").conflicts("to"),
    new Option("--dry-run", "show what would change"),
    new Option("--force", "overwrite files that you have edited since; they are saved first"),
    previewOption(),
    new Option("--policy <file>", "a policy file, in place of those of the last run (repeatable)").argParser(collect),
    new Option("-C, --dir <folder>", "the session's workspace (default: where it ran)"),
    ...reportOptions(),
  ]).action(async (session, flags) =>
    exit(await (await import("../commands/rollback.ts")).rollback(host, session, flags)),
  );

  addCommand(program, "fork <session>", "start a new session from a point of this one; no file changes", [
    new Option("--at <call>", "keep this call and those before it, as in --at c3"),
    new Option("--before-run <n>", "keep all before the nth message").argParser(wholeNumber).conflicts("at"),
    new Option("--as <id>", "the new session's id"),
    ...reportOptions(),
  ]).action(async (session, flags) => exit(await (await import("../commands/fork.ts")).fork(host, session, flags)));

  addCommand(program, "resolve <session> <call>", "record what became of a call whose outcome is unknown", [
    new Option("--applied", "it took effect").conflicts("notApplied"),
    new Option("--not-applied", "it did not"),
    new Option("--note <text>", "more for the model to know"),
    ...reportOptions(),
  ]).action(async (session, call, flags) =>
    exit(await (await import("../commands/rollback.ts")).resolve(host, session, call, flags)),
  );

  addCommand(
    program,
    "jobs [session]",
    "list the jobs that calls have started in other systems",
    reportOptions(),
  ).action(async (session, flags) => exit(await (await import("../commands/jobs.ts")).jobs(host, session, flags)));

  addCommand(program, "cancel <session> <call>", "cancel a call's job", reportOptions()).action(
    async (session, call, flags) =>
      exit(await (await import("../commands/jobs.ts")).cancel(host, session, call, flags)),
  );

  addCommand(program, "accept <session> [paths...]", "apply what a dry run staged: all of it, or only these paths", [
    new Option("--force", "overwrite files that have changed since; they are saved first"),
    previewOption(),
    ...reportOptions(),
  ]).action(async (session, paths, flags) =>
    exit(
      await (await import("../commands/review.ts")).review(host, session, {
        ...flags,
        accept: paths.length > 0 ? paths : undefined,
      }),
    ),
  );

  addCommand(program, "reject <session>", "drop what a dry run staged", reportOptions()).action(
    async (session, flags) =>
      exit(await (await import("../commands/review.ts")).review(host, session, { ...flags, accept: [] })),
  );

  addCommand(program, "approvals", "list the calls that wait for approval", [
    new Option("--full", "show long previews whole"),
    new Option("--grants", "list what is allowed for a session or for always, instead"),
    new Option("--revoke <grant>", "take one of those back"),
    ...reportOptions(),
  ]).action(async (flags) => exit(await (await import("../commands/approvals.ts")).approvals(host, flags)));

  const answers = {
    approve: [
      new Option("--scope <scope>", "how far the yes reaches (default: once)").choices(["once", "session", "always"]),
      new Option("--prefix <words>", "with --scope: a command prefix that the question offers"),
      new Option("--role <role>", "a role of whoever decides, if the rule names one (repeatable)").argParser(collect),
      new Option("--args <json>", "arguments to change first; the call is checked again"),
    ],
    deny: [new Option("--note <text>", "why, for the model to read")],
    withdraw: [new Option("--note <text>", "why, for the model to read")],
  };
  for (const verb of ["approve", "deny", "withdraw"] as const) {
    addCommand(
      program,
      `${verb} <session> <call>`,
      `${verb} a call that waits; this alone runs nothing`,
      answers[verb],
      [
        new Option("--question <id>", "refuse if the call is now asking something else"),
        new Option("--as <name>", "who decides (default: your user name)"),
        ...reportOptions(),
      ],
    ).action(async (session, call, flags) =>
      exit(await (await import("../commands/approvals.ts")).answer(host, verb, session, call, flags)),
    );
  }

  addCommand(program, "sessions [session]", "list sessions, or one session's calls", [
    new Option("-C, --dir <folder>", "only those of this workspace"),
    new Option("--search <words>", "only those with all these words in their prompts, steers or answers"),
    new Option("--user <name>", "only those that this user started"),
    new Option("--status <status>", "only those with this status").choices(SESSION_STATUSES),
    ...periodOptions(),
    new Option("--limit <n>", "the most to list").argParser(wholeNumber).default(100),
    ...journalOptions(),
  ]).action(async (session, flags) =>
    exit(await (await import("../commands/sessions.ts")).sessions(host, session, flags)),
  );

  addCommand(program, "gc", "delete old sessions and reclaim their storage", [
    new Option("--retention <age>", "keep sessions used within this time, such as 12h or 90d")
      .env("LEGATO_RETENTION")
      .default("30d"),
    new Option("--max-size <size>", "then delete the oldest until the rest fit, such as 500MB").env("LEGATO_MAX_SIZE"),
    new Option("--dry-run", "list the sessions that are past the retention time"),
    ...journalOptions(),
  ]).action(async (flags) => exit(await (await import("../commands/gc.ts")).gc(host, flags)));
}
