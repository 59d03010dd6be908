import { isObject, parseObject } from "../core/json.ts";
import { Transport } from "../system/http/transport.ts";
import { timeoutSignal } from "../system/waiting.ts";
import { complaintInText } from "./complaint.ts";
import { connectionOf } from "./connection.ts";
import { joinPath, type ModelOptions } from "./settings.ts";

const ANSWER_LIMIT_MS = 10_000;
const MOST_ANSWER_BYTES = 16 * 1024 * 1024;

/** Where the list is not simply `/models`, or comes in pages. */
const LISTS: Record<string, { path: string; query: Record<string, string> }> = {
  anthropic: { path: "/v1/models", query: { limit: "1000" } },
  google: { path: "/models", query: { pageSize: "1000" } },
};

/** `models` is absent if the server keeps no list. `problem` is the cause and then the remedy, and holds no key. */
export type Probe = { problem: string } | { address: string; models?: string[] };

interface Answer {
  status: number;
  text: string;
  location: string;
  contentType?: string;
}

/** Finds out whether a model's endpoint is there and takes the key, by requests that cannot cost a token. */
export async function probeEndpoint(id: string, options: ModelOptions, cancel: AbortSignal): Promise<Probe> {
  const { vendor, baseUrl, url, proxy, headers, failures } = connectionOf(id, options);
  const address = `${baseUrl.origin}${baseUrl.pathname.replace(/\/$/, "")}`;
  const late = timeoutSignal(ANSWER_LIMIT_MS);
  const signal = AbortSignal.any([cancel, late]);

  async function ask(target: URL, body?: string): Promise<Answer> {
    const transport = new Transport(target, { ...headers, accept: "application/json" }, proxy);
    const response = await (body ? transport.post(Buffer.from(body), signal) : transport.get(signal));
    const { location = "", "content-type": contentType } = response.headers;
    return { status: response.status, text: await response.text(MOST_ANSWER_BYTES), location, contentType };
  }

  function refusal({ status, text, location, contentType }: Answer): Probe {
    if (status < 300) return { problem: failures.ofForeignBody(contentType).message };
    if (status < 400) return { problem: failures.ofRedirect(status, location).message };
    return { problem: failures.ofStatus(complaintInText(text, status), status === 429 || status >= 500).message };
  }

  // People give the whole address of the model's route as the base, too.
  const root = new URL(baseUrl);
  root.pathname = root.pathname.replace(/\/(chat\/completions|responses|messages)\/?$/, "");
  const { path, query } = LISTS[vendor.name] ?? { path: "/models", query: {} };
  const list = joinPath(root, path);
  for (const [name, value] of Object.entries(query)) list.searchParams.set(name, value);

  try {
    // OpenRouter shows its list to anyone.
    const key = vendor.name === "openrouter" ? await ask(joinPath(root, "/key")) : undefined;
    if (key && refusesKey(key)) return refusal(key);
    const models = modelsIn(await ask(list));
    if (models) return { address, models };
    // Many servers have no list, and some keys may not read it. The real route refuses a request with nothing in it.
    const empty = await ask(url, "{}");
    const isThere = empty.status < 300 ? parseObject(empty.text) !== undefined : [400, 422].includes(empty.status);
    return isThere && !refusesKey(empty) ? { address } : refusal(empty);
  } catch (error) {
    const cause = late.aborted ? new Error(`no answer in ${ANSWER_LIMIT_MS / 1000} s`) : error;
    return { problem: failures.ofConnection(cause).message };
  }
}

/** Google answers a wrong key with a 400. */
function refusesKey({ status, text }: Answer): boolean {
  return status === 401 || status === 403 || (status === 400 && /API key/i.test(text));
}

function modelsIn({ status, text }: Answer): string[] | undefined {
  const body = status === 200 ? parseObject(text) : undefined;
  // Ollama with no model pulled gives null.
  const entries = body?.data === null && body.object === "list" ? [] : (body?.data ?? body?.models);
  if (!Array.isArray(entries)) return undefined;
  return entries.flatMap((entry) => (isObject(entry) ? String(entry.id ?? entry.name).replace(/^models\//, "") : []));
}
