import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";

const PATHS = ["log.txt", "notes/a.txt", "notes/deep/b.txt"];
const FOLDERS = ["notes", "notes/deep"];
const ENTRIES = 40;

/** Whole numbers below `limit`, the same for the same seed. */
export function seeded(seed) {
  let state = BigInt(seed);
  return (limit) => {
    state = BigInt.asUintN(64, state * 6364136223846793005n + 1442695040888963407n);
    return Number(state >> 33n) % limit;
  };
}

/** The appends of one task, in order. Each is one line unlike any other, and some span several disk blocks. */
export function entriesFor(random) {
  return Array.from({ length: ENTRIES }, (_, index) => ({
    path: PATHS[random(PATHS.length)],
    content: `entry ${index} ${"续想 é ".repeat(random(8) === 0 ? 1200 : 1 + random(20))}end\n`,
  }));
}

/** A scripted model that knows only what the request tells it: it goes on after the appends reported as `ok`. */
export function replyTo(request, entries, flow) {
  const remaining = entries.slice(reportedOk(request.body.messages).size);
  if (flow === "native") {
    const calls = remaining.map((args) => ({ call: "append_file", args }));
    return [...calls, { call: "finish", args: { message: "Done." } }];
  }
  const tags = remaining.map(({ path, content }) => `<act:append_file path="${path}">\n${content}</act:append_file>\n`);
  return [...tags, "Done."];
}

function reportedOk(messages) {
  const heard = JSON.stringify(messages.filter(({ role }) => role === "user" || role === "tool"));
  const calls = new Set();
  for (const [, number] of heard.matchAll(/c(\d+) append_file \S+: ok/g)) calls.add(Number(number));
  for (const [, first, last] of heard.matchAll(/c(\d+) to c(\d+) \(\d+ calls\): ok/g)) {
    for (let number = Number(first); number <= Number(last); number++) calls.add(number);
  }
  return calls;
}

/** How a workspace differs from what `entries` should leave. `wrongFiles` is the byte-for-byte check. */
export function audit(root, entries) {
  const found = { landed: 0, repeated: 0, lost: 0, torn: 0, wrongFiles: 0, stray: 0 };
  for (const path of PATHS) {
    const wanted = entries.filter((entry) => entry.path === path).map((entry) => entry.content);
    const bytes = existsSync(join(root, path)) ? readFileSync(join(root, path)) : Buffer.alloc(0);
    const lines = bytes.toString().match(/[^\n]*\n|[^\n]+/g) ?? [];
    const whole = lines.filter((line) => wanted.includes(line));
    const distinct = new Set(whole).size;
    found.landed += distinct;
    found.repeated += whole.length - distinct;
    found.lost += wanted.length - distinct;
    found.torn += lines.length - whole.length;
    if (!bytes.equals(Buffer.from(wanted.join("")))) found.wrongFiles++;
  }
  found.stray = readdirSync(root, { recursive: true }).filter((name) => ![...PATHS, ...FOLDERS].includes(name)).length;
  return found;
}
