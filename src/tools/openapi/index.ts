import { resolve } from "node:path";
import { Field } from "../../core/field.ts";
import { isObject } from "../../core/json.ts";
import type { ToolSource } from "../define-tool.ts";
import { ENTRY_NAME, ENTRY_NAME_RULE } from "../lock/entry.ts";
import { sourceOf } from "./source.ts";
import { baseUrlProblem, isUrl } from "./urls.ts";

export interface OpenApiOptions {
  /** Its tools are named `api__<name>__<operationId>`. */
  name: string;
  /** A path or a URL of an OpenAPI 3.0 or 3.1 document in JSON or YAML, or the parsed document. */
  document: string | object;
  /** Where calls go. Default the document's first server. Required with `credentials`. */
  baseUrl?: string;
  /** For each security scheme of the document, the name, in capitals, of one of the runtime's or the run's `secrets`. */
  credentials?: Record<string, string>;
  /** Only the operations with one of these tags, and those that `operations` names. */
  tags?: string[];
  /** By `operationId` or tool name, in which `*` is any text. */
  operations?: string[];
  /** Names the proxy for downloading the document. Default `process.env`. */
  env?: Record<string, string | undefined>;
}

/** The operations of an HTTP API, for `createRuntime({ tools })`. Nothing is read until a run needs them. */
export function openApiTools(options: OpenApiOptions): ToolSource {
  const root = new Field(options, (path) => ["openApiTools", ...path].join("."));
  const given = root.keys(["name", "document", "baseUrl", "credentials", "tags", "operations", "env"]);
  const name =
    given.name?.text((text) => (ENTRY_NAME.test(text) ? undefined : `must be ${ENTRY_NAME_RULE}`)) ??
    root.fail("it needs a name, which the names of its tools start with.");
  const written = isObject(options.document) ? options.document : given.document?.text();
  if (written === undefined) return root.fail("it needs a document: a path, a URL or an object.");
  const document = typeof written === "string" && !isUrl(written) ? resolve(written) : written;

  const baseUrl = given.baseUrl?.text();
  const problem = baseUrl && baseUrlProblem(baseUrl);
  if (problem) given.baseUrl?.fail(problem);
  const credentials = new Map(given.credentials?.entries().map(([scheme, field]) => [scheme, field.variableName()]));
  if (credentials.size > 0 && !baseUrl)
    root.fail("credentials need a baseUrl, so that no document decides who gets them.");
  const choice = { tags: given.tags?.texts(), operations: given.operations?.texts() };

  return sourceOf(name, async (signal) => {
    const [{ loadDocument }, { definitionsOf }] = await Promise.all([
      import("./reading.ts"),
      import("./definitions.ts"),
    ]);
    const parsed = await loadDocument(document, options.env ?? process.env, signal);
    return definitionsOf(parsed, {
      ...{ name, baseUrl, credentials, ...choice },
      secretsOf: (context) => context.secrets,
    });
  });
}
