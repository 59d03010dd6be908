import { useRef, useState } from "preact/hooks";
import type { RunRequest } from "../../src/client/index.ts";
import { type Me, useAccount } from "./account.ts";
import { recall, remember } from "./storage.ts";

/** The server gives each run the tenant's mode, so a stricter choice is kept here for the prompts that follow. */
export function useMode() {
  const { me } = useAccount();
  const [mode, setMode] = useState(me.modes.find((name) => name === recall("mode")) ?? me.mode);
  const choose = (chosen: Me["mode"]) => {
    remember("mode", chosen, "tab");
    setMode(chosen);
  };
  return [mode, choose] as const;
}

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
