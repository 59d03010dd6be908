import type { SessionInfo } from "../../core/store.ts";
import { lastSettings } from "../../trace/sessions.ts";
import type { Choices, QueueEntry } from "../control/queue-entry.ts";
import type { Call } from "../http/route.ts";
import { CHOICES } from "./fields.ts";

/** What a session's last run was given, even if it never started, less whatever the tenant no longer allows. */
export async function earlierChoices(
  { store, tenant }: Call<unknown, unknown>,
  { info, entry }: { info: SessionInfo; entry?: QueueEntry },
): Promise<Choices> {
  const earlier: Choices = entry?.spec.choices ?? (await lastSettings(store, info));
  const names = Object.keys(CHOICES) as (keyof Choices)[];
  const isAllowed = (name: keyof Choices) =>
    earlier[name] !== undefined && tenant.objectionTo({ [name]: earlier[name] }) === undefined;
  return Object.fromEntries(names.filter(isAllowed).map((name) => [name, earlier[name]]));
}

/** Whatever would keep the run from starting is better said now than in its events. */
export async function checkChoices(
  { tenant, store, signal }: Call<unknown>,
  choices: Choices,
  root?: string,
): Promise<void> {
  await tenant.runtime(undefined, choices, { store }).close();
  if (root !== undefined) tenant.workspaces.checkOffered();
  await tenant.tools.check(signal);
}

export async function checkRunTools(
  call: Call<unknown>,
  { tools, choices }: { tools: string[]; choices: Choices },
  root?: string,
): Promise<void> {
  const runtime = call.tenant.runtime(root, choices, { store: call.store, users: [call.caller.user] });
  await runtime.checkTools(tools, call.signal).finally(() => runtime.close());
}
