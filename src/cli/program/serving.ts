import { InvalidArgumentError, Option } from "commander";
import { addCommand, type Definer } from "./definer.ts";
import { collect, databaseOption, gateOptions, modelOptions, reportOptions, wholeNumber } from "./options.ts";

const SERVE_HELP = `
Model, mode, policy and tool flags set up the default tenant, until \`legato tenants set default\` gives it a file.

Examples:
  legato serve -m anthropic/claude-sonnet-4-6 -C ~/site
  legato serve --host 0.0.0.0 --database-url postgres://db/legato --temporal temporal:7233`;

const WORKER_HELP = `
Give a worker the same database, workspaces, model, policy and tool flags as the API nodes.
TEMPORAL_API_KEY, TEMPORAL_TLS and TEMPORAL_TLS_* secure the connection: see docs/deployment.md.

Examples:
  legato worker --database-url postgres://db/legato --temporal temporal:7233 --workspaces /mnt/legato
  legato worker --concurrency 20 --host 0.0.0.0 --port 7421`;

const TENANTS_HELP = `
Examples:
  legato tenants add acme --config acme.yaml
  legato tenants stop acme --tool run_command --reason "incident 7"`;

const KEYS_HELP = `
Examples:
  legato keys create --tenant acme --user ada --role member --role approver
  legato keys create --tenant acme --user shop --service
  legato keys revoke 3fa1c09b27de`;

export function defineServing({ program, host, exit }: Definer): void {
  const serve = addCommand(program, "serve", "serve the API and the console", nodeOptions(), [
    temporalOption("leave runs to workers, through the Temporal service here"),
    new Option("--host <address>", "where to listen").env("LEGATO_HOST").default("127.0.0.1"),
    new Option("--port <n>", "0 for any").env("LEGATO_PORT").argParser(port).default(7420),
    new Option("--json", "print the address and the first key as JSON"),
  ]).addHelpText("after", SERVE_HELP);
  serve.action(async (flags) => exit(await (await import("../commands/serve.ts")).serve(host, flags)));

  const worker = addCommand(program, "worker", "drive a server's runs, on one of many machines", nodeOptions(), [
    temporalOption("the Temporal service").makeOptionMandatory(),
    new Option("--concurrency <n>", "runs at once").env("LEGATO_CONCURRENCY").argParser(wholeNumber).default(50),
    new Option("--host <address>", "where --port listens").env("LEGATO_HOST").default("127.0.0.1"),
    new Option("--port <n>", "serve /healthz and /metrics; 0 for any").env("LEGATO_WORKER_PORT").argParser(port),
    new Option("--json", "say as JSON that it is ready"),
  ]).addHelpText("after", WORKER_HELP);
  worker.action(async (flags) => exit(await (await import("../commands/worker.ts")).worker(host, flags)));

  const tenants = program
    .command("tenants")
    .description("manage a server's tenants")
    .addHelpText("after", TENANTS_HELP);
  const tenantCommands = () => import("../commands/tenants.ts");
  const config = () => new Option("--config <file>", "its settings; they are checked, and stored in the database");
  const tool = () => new Option("--tool <name>", "only this tool, or all that match a pattern");
  for (const [verb, description, options] of [
    ["add", "add a tenant", [config()]],
    ["set", "replace a tenant's settings", [config().makeOptionMandatory()]],
    ["show", "print a tenant's stored settings", []],
    [
      "stop",
      "cancel its runs and refuse new ones, or deny one tool",
      [tool(), new Option("--reason <text>", "for its users")],
    ],
    ["start", "lift a stop", [tool()]],
  ] as const) {
    addCommand(tenants, `${verb} <tenant>`, description, [...options], reportOptions()).action(async (name, flags) =>
      exit(await (await tenantCommands())[verb](host, name, flags)),
    );
  }
  addCommand(tenants, "list", "list tenants", reportOptions()).action(async (flags) =>
    exit(await (await tenantCommands()).list(host, flags)),
  );

  const keys = program.command("keys").description("manage a server's API keys").addHelpText("after", KEYS_HELP);
  const keyCommands = () => import("../commands/keys.ts");
  addCommand(keys, "create", "make a key, and print it this once", reportOptions(), [
    new Option("--tenant <name>", "whose it is").default("default"),
    new Option("--user <name>", "whom the journal names for what it does").makeOptionMandatory(),
    new Option(
      "--role <role>",
      "admin, member, approver, auditor or the tenant's own (repeatable; default: member)",
    ).argParser(collect),
    new Option("--service", "it may act for any end user, and give them its own roles"),
  ]).action(async (flags) => exit(await (await keyCommands()).create(host, flags)));
  addCommand(keys, "revoke <id>", "revoke a key", reportOptions()).action(async (id, flags) =>
    exit(await (await keyCommands()).revoke(host, id, flags)),
  );
  addCommand(keys, "list", "list keys", reportOptions())
    .option("--tenant <name>", "only this tenant's")
    .action(async (flags) => exit(await (await keyCommands()).list(host, flags)));
}

/** What an API node and a worker are both told. */
function nodeOptions(): Option[] {
  return [
    databaseOption(),
    new Option("--workspaces <folder>", "where tenants' workspaces are made (default: in LEGATO_HOME)").env(
      "LEGATO_WORKSPACES",
    ),
    new Option("--public-url <url>", "where other systems reach the API, for sign-ins and jobs' callbacks").env(
      "LEGATO_PUBLIC_URL",
    ),
    new Option("--grace <seconds>", "how long runs get to end at shutdown").argParser(seconds).default(10),
    new Option("--max-connections <n>", "to PostgreSQL").argParser(wholeNumber).default(20),
    new Option("--lease <seconds>", "how long a silent process keeps its runs (default: 30, or 10 with --temporal)")
      .env("LEGATO_LEASE")
      .argParser(leaseSeconds),
    new Option("--temporal-namespace <name>", "in Temporal")
      .env("TEMPORAL_NAMESPACE")
      .argParser(name)
      .default("default"),
    new Option("--task-queue <name>", "in Temporal; one for each database")
      .env("LEGATO_TASK_QUEUE")
      .argParser(name)
      .default("legato"),
    new Option("-C, --dir <folder>", "the default tenant's default workspace"),
    ...[...modelOptions(), ...gateOptions()].filter(
      ({ long }) => long !== "--approvals" && long !== "--idle-timeout-ms",
    ),
  ];
}

function temporalOption(description: string): Option {
  return new Option("--temporal <host:port>", description).env("LEGATO_TEMPORAL").argParser((text) => {
    const [, given] = /^(?:[\w.-]+|\[[\da-f:]+\]):(\d{1,5})$/i.exec(text) ?? [];
    if (Number(given) >= 1 && Number(given) <= 65_535) return text;
    throw new InvalidArgumentError("Give a host and a port, such as localhost:7233.");
  });
}

function name(text: string): string {
  if (/^[\w.-]{1,200}$/.test(text)) return text;
  throw new InvalidArgumentError("Use up to 200 letters, digits and _ . -.");
}

function leaseSeconds(text: string): number {
  if (seconds(text) >= 1 && seconds(text) <= 3600) return seconds(text);
  throw new InvalidArgumentError("Give from 1 to 3600 seconds.");
}

function port(text: string): number {
  if (/^\d{1,5}$/.test(text) && Number(text) <= 65_535) return Number(text);
  throw new InvalidArgumentError("Give a port from 0 to 65535.");
}

function seconds(text: string): number {
  if (/^\d{1,5}(\.\d+)?$/.test(text)) return Number(text);
  throw new InvalidArgumentError("Give a number of seconds, such as 30.");
}
