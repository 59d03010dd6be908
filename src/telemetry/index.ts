import type { Environment } from "../core/environment.ts";
import { messageOf } from "../core/errors.ts";
import { isInherited } from "../core/journal/records.ts";
import type { Store } from "../core/store.ts";
import { overridden } from "../system/overridden.ts";
import { signalsAskedFor } from "./signals.ts";
import type { Telemetry } from "./telemetry.ts";

interface TelemetryOptions {
  /** Told once of a wrong setting, and once of a collector that fails. Default: a process warning. */
  warn?(message: string): void;
  /** The store is someone else's: `close` sends what is left, and leaves the store open. */
  borrowed?: boolean;
}

const WRAPPED = Symbol("telemetry");

/**
 * A store that also turns records into spans and metrics, once they are durable. It never fails or delays an append.
 * If telemetry is off, or the store already has it, this is the same store.
 */
export function withTelemetry(store: Store, env: Environment, options: TelemetryOptions = {}): Store {
  if (signalsAskedFor(env).length === 0 || Reflect.get(store, WRAPPED)) return store;
  const { warn = (message) => process.emitWarning(message, "LegatoTelemetry"), borrowed } = options;
  let loading: Promise<Telemetry | undefined> | undefined;
  let closing: Promise<void> | undefined;

  async function load(): Promise<Telemetry | undefined> {
    try {
      return new (await import("./telemetry.ts")).Telemetry(store, env, warn);
    } catch (error) {
      warn(`Telemetry is off: ${messageOf(error)}`);
      return undefined;
    }
  }

  async function close(): Promise<void> {
    await (await loading)?.close();
    if (!borrowed) await store.close();
  }

  return overridden<Store & { [WRAPPED]?: true }>(store, {
    [WRAPPED]: true,
    async append(lease, expectedSeq, records) {
      await store.append(lease, expectedSeq, records);
      if (closing || records.some(isInherited)) return;
      loading ??= load();
      void loading.then((telemetry) => telemetry?.observe(lease, expectedSeq, records));
    },
    close: () => (closing ??= close()),
  });
}
