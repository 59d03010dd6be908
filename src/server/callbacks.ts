import type { Callbacks } from "../core/job.ts";
import { signedCallbacks } from "../runtime/callbacks.ts";
import { Vault } from "./control/vault.ts";
import type { Site } from "./tenants/site.ts";

export const CALLBACKS_PATH = "/v1/callbacks";

/** Every node signs with the key that it keeps secrets under, so any of them can take any callback. */
export function callbacksAt(site: Site): Callbacks {
  return signedCallbacks({
    url: site.publicUrl && site.publicUrl.replace(/\/$/, "") + CALLBACKS_PATH,
    key: () => new Vault(site).signingKey(),
    remedy: "Start the server, and each worker, with --public-url.",
  });
}
