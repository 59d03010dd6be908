import type { RunEvent } from "../../src/index.ts";

export const project = {
  /** Prints each line that holds BAD, as a compiler prints errors, and then their number. */
  "lint.sh": `found=$(grep -rn BAD --include='*.txt' . | sort)
[ -z "$found" ] && exit 0
echo "$found"; echo "Found $(echo "$found" | wc -l) errors in $RANDOM ms"; exit 1
`,
  /** Turns single quotes into double ones. */
  "format.sh": `sed -i "s/'/\\"/g" "$@"\n`,
};

export const lint = { path: "**/*.txt", run: "bash lint.sh" };
export const format = { path: "**/*.txt", run: "bash format.sh" };

export const command = (text: string) => ({ call: "run_command", args: { command: text } });

/** A run's calls as `tool`, or `tool outcome` or `tool exit code` where that is no success. */
export function steps({ calls }: { calls: Extract<RunEvent, { type: "call.settled" }>[] }): string[] {
  return calls.map(({ tool, outcome, exitCode }) => [tool, outcome === "ok" ? exitCode : outcome].join(" ").trim());
}

export function notices({ events }: { events: RunEvent[] }): string[] {
  return events.flatMap((event) => (event.type === "notice" && event.kind === "check" ? event.message : []));
}
