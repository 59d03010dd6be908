import { mayBe, mayStartWith, wordSet } from "../arguments.ts";
import { given, type ParsedOptions, parseOptions } from "../options.ts";
import type { Argument } from "../types.ts";
import { awkOnlyPrints, sedOnlyPrints } from "./text-scripts.ts";

/** No argument makes these write or run anything. */
const ALWAYS = wordSet(`: true false echo pwd exit return break continue shift sleep type which whereis
  ls cat tac nl head tail wc cut tr rev paste join comm fold fmt expand unexpand column od hexdump strings
  grep egrep fgrep diff cmp jq seq expr factor numfmt yes basename dirname realpath readlink stat du df
  cksum sum md5sum sha1sum sha224sum sha256sum sha384sum sha512sum shasum b2sum zcat
  id whoami groups who uname arch nproc uptime free ps pgrep printenv locale getconf tty cal`);

/** Their `--version` is known to print and stop. */
const VERSIONED = wordSet(`node npm python python3 ruby perl php java rustc gcc g++ cc clang make cmake git
  bash curl wget tar sed awk find sort rg deno bun docker psql sqlite3`);

interface Reader {
  /** The options that are known to be harmless, in the notation of `parseOptions`. */
  options: string;
  /** Options end at the first operand, on some systems at least. */
  ordered?: boolean;
  /** Words that it does not read as getopt would. */
  misread?: RegExp;
  /** A further condition. */
  when?: (parsed: ParsedOptions) => boolean;
}

const flags = (letters: string) => [...letters].map((letter) => `-${letter}`).join(" ");
const atMost =
  (count: number) =>
  ({ operands }: ParsedOptions) =>
    operands.length <= count && !operands.some(({ many }) => many);
const needs = (names: string) => (parsed: ParsedOptions) => given(parsed, names).length > 0;

const compressor: Reader = {
  options: `${flags("cdlktqv123456789")} --stdout --decompress --list --test --keep`,
  when: needs("-c -l -t --stdout --list --test"),
};
const awk: Reader = {
  options: "-F= -v=",
  // gawk opens a socket for a file named /inet/….
  when: ({ operands: [program, ...files] }) =>
    program?.value !== undefined && awkOnlyPrints(program.value) && !files.some((file) => mayStartWith(file, "/inet")),
};

const READERS = new Map<string, Reader>(
  Object.entries({
    awk,
    gawk: awk,
    mawk: awk,
    gzip: compressor,
    gunzip: compressor,
    bzip2: compressor,
    xz: compressor,
    base64: { options: "-d -D -w= --decode --wrap=", when: atMost(1) },
    bc: { options: "-l -q" },
    date: {
      options: "-u -R -I? -d= -r= --utc --date= --reference= --iso-8601? --rfc-3339= --rfc-email",
      when: ({ operands }) => operands.every(({ prefix }) => prefix.startsWith("+")),
    },
    fd: {
      options: `${flags("HIisgFaLp0u1")} -e= -t= -d= -E= -S= --hidden --no-ignore --glob --full-path --extension=
        --type= --max-depth= --exclude= --color=`,
    },
    file: { options: `${flags("bihLkN")} --brief --mime --mime-type --mime-encoding --dereference` },
    hostname: { options: "-s -f -I", when: atMost(0) },
    rg: {
      options: `${flags("abcFHhIiLlNnoPpqSsUuVvwx0.")} -A= -B= -C= -E= -M= -T= -d= -e= -f= -g= -j= -m= -r= -t=
        --after-context= --before-context= --context= --color= --column --count --count-matches --case-sensitive
        --files --files-with-matches --files-without-match --fixed-strings --follow --glob= --iglob= --heading
        --hidden --ignore-case --invert-match --json --line-number --line-regexp --max-columns= --max-count=
        --max-depth= --max-filesize= --multiline --multiline-dotall --no-filename --no-heading --no-ignore
        --no-ignore-vcs --no-line-number --no-messages --null --only-matching --pcre2 --quiet --regexp= --replace=
        --smart-case --sort= --sortr= --stats --text --trim --type= --type-list --type-not= --vimgrep
        --with-filename --word-regexp`,
    },
    sed: {
      ordered: true,
      options: `${flags("nErsuz")} -e= --expression= --quiet --silent --regexp-extended --null-data --posix`,
      when(parsed) {
        if (parsed.operands.some((operand) => operand.value !== "-" && mayStartWith(operand, "-"))) return false;
        const named = given(parsed, "-e --expression").map(({ value }) => value);
        const scripts = named.length > 0 ? named : [parsed.operands[0]];
        return scripts.every((script) => script?.value !== undefined && sedOnlyPrints(script.value));
      },
    },
    shuf: { options: "-e -r -z -i= -n=" },
    sort: {
      options: `${flags("bcCdfghiMmnRrsuVz")} -k= -t= --key= --field-separator= --check? --human-numeric-sort
        --ignore-case --numeric-sort --reverse --stable --unique --version-sort`,
    },
    tar: {
      options: `${flags("tvzjJ")} -f= --list --verbose --gzip --file= --exclude= --wildcards`,
      // An archive named host:file is fetched with rsh.
      when: (parsed) =>
        needs("-t --list")(parsed) &&
        given(parsed, "-f --file").every(({ value }) => /^[^:]+$/.test(value?.value ?? "")),
    },
    tee: { ordered: true, options: "-a", when: ({ operands }) => operands.every(({ value }) => value === "/dev/null") },
    tree: {
      misread: /^-\w*[LIP]./,
      options: `${flags("aCdDfFghiJlnNpqQrstuvx")} -L= -I= -P= --dirsfirst --du --gitignore --noreport --prune`,
    },
    uniq: {
      ordered: true,
      options: `${flags("cdDiuz")} -f= -s= -w= --count --repeated --unique --ignore-case`,
      when: atMost(1),
    },
    unzip: { ordered: true, options: flags("lptvq"), when: needs("-l -p -t -v") },
    xxd: { ordered: true, misread: /^-[a-z]{2}/, options: `${flags("abeipru")} -c= -g= -l= -s=`, when: atMost(1) },
  } satisfies Record<string, Reader>),
);

/** Whether this use of a program only reads; undefined for a program that is not listed. */
export function onlyReads(name: string, args: Argument[]): boolean | undefined {
  const first = args[0]?.value;
  if (ALWAYS.has(name)) return true;
  if (args.length === 1 && first === "--version" && VERSIONED.has(name)) return true;
  if (args.length === 1 && /^(node -v|npm -v|python3? -V|java -version)$/.test(`${name} ${first}`)) return true;
  if (name === "test" || name === "[") return !mayTestSubscript(args);
  // `-v` and `%n` assign to a variable.
  if (name === "printf") return first !== undefined && !/^-[^-]|^--$|%[-+ #\d.*'hjlLtz]*n/.test(first);
  if (name === "tar" && first && /^[tvzjJ]+f?$/.test(first)) {
    return onlyReads(name, args.with(0, { ...(args[0] as Argument), value: `-${first}`, prefix: `-${first}` }));
  }

  const reader = READERS.get(name);
  if (!reader) return undefined;
  // These take their mode from the first word, and read later ones by other rules.
  if ((name === "tar" || name === "unzip") && !/^-\w|^--\w/.test(first ?? "")) return false;
  if (args.some(({ prefix }) => reader.misread?.test(prefix))) return false;
  const parsed = parseOptions(args, reader.options, reader.ordered);
  return parsed !== undefined && (reader.when?.(parsed) ?? true);
}

/** `test -v 'a[$(…)]'` runs the substitution. */
function mayTestSubscript(args: Argument[]): boolean {
  return args.some((arg, at) => {
    const next = args[at + 1];
    if (arg.many && mayBe(arg, "-v")) return true;
    return mayBe(arg, "-v") && next !== undefined && (next.value?.includes("[") ?? true);
  });
}
