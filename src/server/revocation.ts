import type { Author } from "../core/admin-log.ts";
import type { SessionKey } from "../core/store.ts";
import type { Control } from "./control/index.ts";
import type { KeyInfo } from "./control/keys.ts";
import type { Message } from "./control/queue-entry.ts";

/** Revokes a key, and cancels the runs that were started or resumed with it, parked ones too, and their waiting calls. */
export async function revokeKey(
  { keys, runQueue }: Control,
  key: KeyInfo,
  author: Author,
  post: (key: SessionKey, message?: Message) => Promise<unknown>,
): Promise<{ revoked: KeyInfo; cancelled: number }> {
  const revoked = await keys.revoke(key, author);
  let cancelled = 0;
  for (const entry of await runQueue.states(key.tenant)) {
    const order = entry.state === "failed" ? undefined : (await runQueue.find(entry))?.spec;
    if (order?.key === key.id) {
      await post(entry, { kind: "cancel", ...author });
      cancelled++;
    } else if (Object.values(order?.earlier ?? {}).some((run) => run.key === key.id)) await post(entry);
  }
  return { revoked, cancelled };
}
