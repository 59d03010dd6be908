export const OPENAPI_LIMITS = {
  /** Of a document, once its YAML aliases are written out. */
  values: 5_000_000,
  depth: 200,
  operations: 5000,
  parameters: 500,
  /** What one tool's schema may hold before its deepest levels are reduced to their types. */
  subschemas: 1000,
  schemaChars: 64_000,
  /** Of all tools together. */
  allSubschemas: 1_000_000,
  allSchemaChars: 32_000_000,
  descriptionChars: 2000,
  fieldDescriptionChars: 500,
  downloadMs: 60_000,
  callMs: 60_000,
  responseBytes: 5 * 1024 * 1024,
  errorChars: 2000,
  redirects: 5,
};
