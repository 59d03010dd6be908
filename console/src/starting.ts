import { useRef } from "preact/hooks";
import type { RunRequest } from "../../src/client/index.ts";
import { useAccount } from "./account.ts";

/** Sending a request again, after its answer was lost, gives the same run. */
export function useStart() {
  const { client } = useAccount();
  const pending = useRef<{ body: string; idempotencyKey: string } | undefined>(undefined);
  return async (request: RunRequest) => {
    const body = JSON.stringify(request);
    // randomUUID is missing from a page that came over plain HTTP.
    if (pending.current?.body !== body)
      pending.current = { body, idempotencyKey: crypto.getRandomValues(new Uint32Array(4)).join("-") };
    const accepted = await client.start(request, pending.current);
    pending.current = undefined;
    return accepted;
  };
}
