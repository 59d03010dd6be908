import { proxyFor } from "../system/http/proxy.ts";
import { Failures } from "./failures.ts";
import { PRESETS } from "./presets.ts";
import {
  checkBody,
  checkHeaders,
  findKey,
  joinPath,
  type ModelOptions,
  parseBaseUrl,
  parseModelId,
} from "./settings.ts";

/** Where a model is asked, and how. Wrong settings throw a `LegatoError`. */
export function connectionOf(id: string, options: ModelOptions) {
  const env = options.env ?? process.env;
  const { preset, model } = parseModelId(id);
  const baseUrl = parseBaseUrl(preset, options.baseUrl);
  const { key, source } = findKey(preset, options.apiKey, env, baseUrl);
  // A known vendor has the same habits when it is reached through `compatible/`.
  const vendor = (!preset.baseUrl && PRESETS.find(({ hosts }) => hosts?.test(baseUrl.host))) || preset;
  const format = vendor.format(model, checkBody(options.body ?? {}));
  const url = joinPath(baseUrl, format.path);
  for (const [name, value] of Object.entries(format.query ?? {})) url.searchParams.set(name, value);
  const proxy = proxyFor(url, env);
  const ownHeaders = checkHeaders(options.headers ?? {});
  const headers = {
    "content-type": "application/json",
    accept: "text/event-stream, application/json",
    "accept-encoding": "identity",
    "user-agent": "legato",
    ...format.headers(key),
    ...ownHeaders,
  };
  const secrets = secretsAmong(key, ownHeaders, url);
  const failures = new Failures({
    provider: vendor.name,
    url,
    proxy,
    model,
    keySource: source,
    hasKey: key !== undefined,
    secrets,
  });
  return { model, vendor, format, baseUrl, url, proxy, headers, failures };
}

/** What must not be repeated from a server's message. Masking a placeholder such as "x" would only garble it. */
function secretsAmong(key: string | undefined, headers: Record<string, string>, url: URL): string[] {
  const named = [...Object.entries(headers), ...url.searchParams].filter(([name]) =>
    /auth|key|token|secret|cookie/i.test(name),
  );
  const values = [key ?? "", ...named.map(([, value]) => value.replace(/^(Bearer|Basic) /i, ""))];
  return values.filter((value) => value.length >= 6);
}
