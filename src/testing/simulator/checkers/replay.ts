import type { SessionKey, Store } from "../../../core/store.ts";
import { oneLine } from "../../../core/text.ts";
import { replay } from "../../../replay/index.ts";
import { recordingOf } from "../../../replay/recording.ts";
import type { SessionStore } from "../memory-store.ts";
import type { Violation } from "./index.ts";

/** The core, fed from the journal alone, makes the same journal again. */
export async function checkReplay(store: SessionStore, key: SessionKey): Promise<Violation[]> {
  if (!(await store.findSession(key))) return [];
  const { divergence } = await replay(await recordingOf(store as Store, key));
  return divergence ? [{ checker: "replay", cause: oneLine(JSON.stringify(divergence), 500) }] : [];
}
