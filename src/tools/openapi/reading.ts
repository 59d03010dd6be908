import type { Environment } from "../../core/environment.ts";
import { LegatoError, messageOf } from "../../core/errors.ts";
import { timeoutSignal } from "../../system/waiting.ts";
import { LARGEST_INPUT_BYTES, plainText, readInputFile } from "../../workspace/input-files.ts";
import { printable } from "../mcp/printable.ts";
import { addressOf } from "../web/url.ts";
import { type ApiDocument, parseDocument } from "./document.ts";
import { OPENAPI_LIMITS } from "./limits.ts";
import { isUrl, labelOf } from "./urls.ts";

/** From a path, a URL or a parsed document. */
export async function loadDocument(
  given: string | object,
  env: Environment,
  signal: AbortSignal,
): Promise<ApiDocument> {
  if (typeof given !== "string") return parseDocument(given, "The document");
  return parseDocument(await readDocument(given, env, signal), labelOf(given), isUrl(given) ? given : undefined);
}

/** The text of a file or a URL that the user named, the same whatever encoding and line endings it was saved with. */
export async function readDocument(location: string, env: Environment, signal: AbortSignal): Promise<string> {
  const bytes = isUrl(location) ? await download(location, env, signal) : readInputFile(location);
  return plainText(bytes, labelOf(location));
}

async function download(location: string, env: Environment, cancel: AbortSignal): Promise<Uint8Array> {
  const { send } = await import("../web/request.ts");
  const deadline = timeoutSignal(OPENAPI_LIMITS.downloadMs);
  const signal = AbortSignal.any([cancel, deadline]);
  const headers = { Accept: "application/json, application/yaml, */*;q=0.5" };
  try {
    let at = addressOf(location);
    for (let redirects = 0; redirects <= OPENAPI_LIMITS.redirects; redirects++) {
      const response = await send(
        { ...at, headers },
        { access: () => "unlisted", standing: "configured", env, signal, maxBytes: LARGEST_INPUT_BYTES },
      );
      // A body that ends with its connection looks whole when the connection is cut.
      signal.throwIfAborted();
      if (response.cut) throw new Error("It is over the limit of 32 MB. Give a smaller document.");
      if (response.status === 200) return response.bytes;
      if (response.location === undefined) throw new Error(`The server answered ${response.status}. Check the URL.`);
      const next = addressOf(response.location, at.url);
      if (next.url.origin !== at.url.origin) {
        throw new Error(`It redirects to ${labelOf(next.url.href)}. If you trust that address, give it instead.`);
      }
      at = next;
    }
    throw new Error("It keeps redirecting. Check the URL.");
  } catch (error) {
    const cause = deadline.aborted
      ? `It took over ${OPENAPI_LIMITS.downloadMs / 1000} s. Try again.`
      : messageOf(error);
    throw new LegatoError("usage", `${labelOf(location)} cannot be downloaded. ${printable(cause, 500)}`);
  }
}
