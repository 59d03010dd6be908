import { statSync } from "node:fs";
import { resolve } from "node:path";
import { FINISH } from "../core/control-tools.ts";
import { Field, optionName } from "../core/field.ts";
import type { Hook, HookAnswer, HookEvent } from "../core/hook.ts";
import { refuseUnknownKeys } from "../core/known-keys.ts";
import { oneLine } from "../core/text.ts";
import type { ToolContext } from "../core/tool.ts";
import { hookWords } from "../core/wording/hooks.ts";
import { nameMatcher } from "../policy/globs.ts";
import { type HookOptions, readHooks } from "../settings/hooks.ts";
import { isInside, pathFrom, realPath } from "../system/paths.ts";
import type { HookCommand } from "../tools/command/hook-command.ts";
import type { RuntimeOptions } from "./options.ts";

const DEFAULT_TIMEOUT_MS = 30_000;
/** The sandbox's own timer must fire first, since only it can stop a command. */
const STOPPING_MS = 10_000;
/** The first word of a command, or the one after an interpreter and its options. */
const SCRIPT =
  /(?:^|[;&|\n(])\s*(?:(?:npx +)?(?:node|tsx|deno run|bun|python[\d.]*|ruby|perl|php|(?:ba|z)?sh)(?: +-\S+)* +)?["']?([\w./-]+)/g;

type Commands = Partial<Pick<HookCommand, "sandbox" | "learned" | "pending">> & { mayLeaveSandbox: boolean };

/** The hooks of the settings files, then the options' own. */
export function hookOptionsOf(options: Pick<RuntimeOptions, "hooks">, fromFiles: HookOptions[] = []): HookOptions[] {
  return [...fromFiles, ...readHooks(new Field(options.hooks ?? null, optionName, ["hooks"]))];
}

/** The workspace's scripts that hooks run. Whoever changes one changes what is enforced. */
export function scriptsOf(hooks: HookOptions[], root: string): string[] {
  const named = hooks.flatMap(({ run }) => (typeof run === "string" ? [...run.matchAll(SCRIPT)] : []));
  const paths = named.map(([, word = ""]) => realPath(resolve(root, word)));
  return paths
    .filter((path) => isInside(path, root) && statSync(path, { throwIfNoEntry: false })?.isFile())
    .map((path) => pathFrom(root, path));
}

export function hooksOf(hooks: HookOptions[], commands: Commands): Hook[] {
  const field = new Field(hooks, optionName, ["hooks"]);
  const { sandbox, mayLeaveSandbox, ...rest } = commands;
  return hooks.map(({ on, tool, run, unconfined, timeoutMs = DEFAULT_TIMEOUT_MS }, at): Hook => {
    const matches = tool ? nameMatcher([tool].flat()) : (name: string) => name !== FINISH;
    if (typeof run === "function") {
      const call = run as (event: HookEvent, context: ToolContext) => unknown;
      return {
        name: `number ${at + 1}`,
        on,
        matches,
        timeoutMs,
        run: async (...args) => checked(await call(...args)),
      };
    }
    const name = `number ${at + 1} (${oneLine(run, 60)})`;
    if (!sandbox) return field.fail(`the hook ${name} needs a workspace to run in. Give one, or use a function.`);
    if (unconfined && !mayLeaveSandbox) field.fail(`the hook ${name} is unconfined, and no command may be here.`);
    return {
      ...{ name, on, matches, timeoutMs: timeoutMs + STOPPING_MS },
      async run(event, context) {
        const { runHookCommand } = await import("../tools/command/hook-command.ts");
        return checked(await runHookCommand({ ...rest, sandbox, command: run, unconfined, timeoutMs }, event, context));
      },
    };
  });
}

/** An answer that is not understood must not pass for consent. */
function checked(answer: unknown): HookAnswer {
  if (answer === undefined || answer === null) return {};
  if (Object.getPrototypeOf(answer) !== Object.prototype)
    throw new Error("it must return nothing, or an object such as { refuse: why }.");
  refuseUnknownKeys("A hook's answer", answer, { refuse: true, note: true, notify: true });
  const { refuse, note, notify } = answer as Record<string, unknown>;
  const texts = { refuse: refuse === true || refuse === "" ? hookWords.noReason : refuse, note, notify };
  return Object.fromEntries(Object.entries(texts).flatMap(([name, text]) => (text ? [[name, String(text)]] : [])));
}
