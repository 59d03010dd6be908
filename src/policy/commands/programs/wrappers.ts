import { computed, literal } from "../arguments.ts";
import { given, type ParsedOptions, parseOptions } from "../options.ts";
import type { Argument, Conduct } from "../types.ts";

interface Wrapper {
  /** In the notation of `parseOptions`. */
  options?: string;
  /** Options with which it does more than run the command. */
  risky?: string;
  /** Operands that come before the command. */
  skip?: number;
  /** Takes NAME=value before the command. */
  assigns?: boolean;
  /** Options that name the folder to run in. */
  folder?: string;
  /** Options whose value is a shell script. */
  script?: string;
  /** What it adds to the command's own effects. Without this it is harmless. */
  adds?: Conduct;
}

const privileged: Conduct = { destroys: true, note: "runs as another user" };
const fetches: Conduct = { installs: true, usesNetwork: true, note: "downloads a package and runs it" };
const local: Conduct = { note: "runs a package's program, which may write" };
const npx: Wrapper = {
  options: "-y -q -p= -c= -w= --yes --no --no-install --quiet --silent --offline --package= --call= --workspace= --bun",
  script: "-c --call",
  adds: local,
};

const WRAPPERS = new Map<string, Wrapper>(
  Object.entries({
    builtin: {},
    busybox: { adds: { note: "runs another build of the program" } },
    command: { options: "-p" },
    "cross-env": { assigns: true, adds: local },
    env: {
      options: "-0 -i -u= -C= -S= --ignore-environment --unset= --chdir= --split-string=",
      risky: "-i -u -S --ignore-environment --unset --split-string",
      assigns: true,
      folder: "-C --chdir",
      script: "-S --split-string",
    },
    exec: { options: "-c -l -a=", risky: "-c -l -a" },
    flock: { options: "-n -s -x -w= -c=", skip: 1, script: "-c", adds: { note: "creates a lock file" } },
    ionice: { options: "-c= -n= -t" },
    nice: { options: "-n= --adjustment= -0 -1 -2 -3 -4 -5 -6 -7 -8 -9" },
    nohup: {},
    setsid: { options: "-f -w", adds: { note: "leaves the command's session" } },
    stdbuf: { options: "-i= -o= -e= --input= --output= --error=" },
    strace: { options: "-f -c -t -T -y -e= -o= -s=", adds: { note: "traces the command" } },
    time: { options: "-p -v -l -a -f= -o= --verbose --format= --output=", risky: "-o --output" },
    timeout: { options: "-k= -s= -v --kill-after= --signal= --foreground --preserve-status --verbose", skip: 1 },
    watch: { options: "-b -c -d? -e -g -t -n= --interval= --differences? --no-title --color" },
    xargs: {
      options: `-0 -r -t -x -a= -d= -E= -I= -i? -L= -n= -P= -s= --null --no-run-if-empty --verbose --arg-file=
        --delimiter= --max-args= --max-procs= --replace?`,
    },
    sudo: {
      options: "-A -b -E -H -i -k -n -S -s -g= -p= -u= -D= --user= --group= --preserve-env? --non-interactive --chdir=",
      assigns: true,
      folder: "-D --chdir",
      adds: privileged,
    },
    doas: { options: "-n -u=", adds: privileged },
    pkexec: { options: "--user=", adds: privileged },
    su: { options: "-l -m -c= -s= --command=", skip: 1, script: "-c --command", adds: privileged },
    chroot: { skip: 1, adds: privileged },
    npx,
    bunx: npx,
    "npm exec": npx,
    "npm x": npx,
    "bun x": npx,
    "pnpm exec": { adds: local },
    "yarn exec": { adds: local },
    "bundle exec": { adds: local },
    "poetry run": { adds: local },
    "pipenv run": { adds: local },
    "uv run": { options: "-q -m -p= --python= --with= --extra= --group= --frozen --locked --no-sync", adds: local },
    "pnpm dlx": { ...npx, adds: fetches },
    "yarn dlx": { ...npx, adds: fetches },
    "pipx run": { options: "--spec=", adds: fetches },
    uvx: { options: "--from= --with=", adds: fetches },
  } satisfies Record<string, Wrapper>),
);

export const isWrapper = (name: string): boolean => WRAPPERS.has(name);

export interface Unwrapped {
  /** The command that it runs: empty for none, undefined if that cannot be told. */
  argv?: Argument[];
  /** Or the shell script that it runs, as words to join. */
  script?: Argument[];
  /** The variables that it sets. */
  assigns: string[];
  folder?: Argument;
  adds?: Conduct;
}

/** Takes one wrapper off; undefined if the program is not one. */
export function unwrap(name: string, args: Argument[]): Unwrapped | undefined {
  const pair = WRAPPERS.get(`${name} ${args[0]?.value}`);
  const wrapper = pair ?? WRAPPERS.get(name);
  if (!wrapper) return undefined;
  const { options = "", risky = "", skip = 0, folder = "", script = "" } = wrapper;
  const parsed = parseOptions(pair ? args.slice(1) : args, options, true);
  if (!parsed || parsed.operands.slice(0, skip).some(({ many }) => many)) return { assigns: [], adds: wrapper.adds };

  const rest = parsed.operands.slice(skip);
  const isAssignment = ({ prefix, many }: Argument) => wrapper.assigns && !many && prefix.includes("=");
  const command = rest.findIndex((arg) => !isAssignment(arg));
  const argv = command < 0 ? [] : rest.slice(command);
  const [riskyOption] = given(parsed, risky);
  const found: Unwrapped = {
    assigns: rest.slice(0, rest.length - argv.length).map(({ prefix }) => prefix.slice(0, prefix.indexOf("="))),
    folder: given(parsed, folder).at(-1)?.value,
    adds: riskyOption ? { note: `runs under ${name} ${riskyOption.name}, which changes what it does` } : wrapper.adds,
  };
  if (wrapper === npx && (given(parsed, "-y --yes -p --package").length > 0 || /.@/.test(argv[0]?.text ?? ""))) {
    found.adds = fetches;
  }

  const inline = given(parsed, script)[0]?.value;
  if (inline) return { ...found, script: name === "env" ? [inline, ...argv] : [inline] };
  if (name === "watch") return { ...found, script: argv };
  if (script && argv[0]?.value === "-c") return { ...found, script: argv.slice(1, 2) };
  if (argv[0]?.prefix.startsWith("-")) return found;
  return { ...found, argv: name === "xargs" ? withInput(argv, parsed, args) : argv };
}

function withInput(argv: Argument[], parsed: ParsedOptions, args: Argument[]): Argument[] | undefined {
  const command = argv.length > 0 ? argv : [literal("echo")];
  const input = computed("…", "", true);
  const replacing = given(parsed, "-I -i --replace");
  if (replacing.length === 0) return [...command, input];
  const own = args.slice(0, args.length - argv.length);
  const mark = replacing[0]?.value ? replacing[0].value.value : "{}";
  const customMark = own.some(({ text }) => /^(-[0rtx]*i|--replace=)(?!\{\}$)./.test(text));
  if (!mark || customMark || replacing.length > 1) return undefined;
  const filled = command.map((arg) =>
    arg.value?.includes(mark) === false ? arg : computed(arg.text, arg.value?.split(mark)[0] ?? "", arg.many),
  );
  // A later -n or -L cancels -I, and the input is appended again.
  return given(parsed, "-n -L --max-args").length > 0 ? [...filled, input] : filled;
}
