import { credentialsInEnvironment } from "../../core/credentials.ts";
import { Secrets } from "../../core/secrets.ts";
import type { SessionView, ToolContext } from "../../core/tool.ts";
import type { Value } from "../../workspace/sandbox/credentials.ts";
import type { LearnedSecrets } from "../../workspace/sandbox/learned-secrets.ts";
import type { revealedSecrets } from "./report.ts";

const MOST_LINES = 10;

/** What to do with a running command's latest output. It is masked before it is cut, since a secret may span lines. */
export function tailShower(
  { env, secrets }: ToolContext,
  { showTail }: SessionView,
  revealed: ReturnType<typeof revealedSecrets>,
  learned?: LearnedSecrets,
): ((lines: string) => void) | undefined {
  if (!showTail) return undefined;
  let known: Secrets | undefined;
  return (lines) => {
    known ??= new Secrets(env, secrets, learned?.secrets);
    // The rest of a secret with several lines may be still to come, so each line counts as one.
    known.add([...credentialsInEnvironment(env), ...Object.entries(secrets), ...revealed.values].flatMap(linesOf));
    showTail(known.mask(revealed.mask(lines)).trimEnd().split("\n").slice(-MOST_LINES).join("\n"));
  };
}

function linesOf([name, value]: Readonly<Value>): Value[] {
  return value.includes("\n") ? value.split("\n").map((line) => [name, line]) : [];
}
