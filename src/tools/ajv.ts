// Kept apart from schema.ts, whose types are published: those of Ajv cannot be bundled with them.
import { createRequire } from "node:module";
import type { Ajv, Options } from "ajv";

export function newAjv(isOldDraft: boolean, options?: Options): Ajv {
  // It is slow to load, so only a schema that needs it pays for that.
  const Draft: typeof Ajv = isOldDraft
    ? createRequire(import.meta.url)("ajv")
    : createRequire(import.meta.url)("ajv/dist/2020.js");
  return new Draft({ strict: false, allErrors: true, validateFormats: false, logger: false, ...options });
}
