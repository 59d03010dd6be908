export const MCP_LIMITS = {
  servers: 100,
  toolsPerServer: 1000,
  promptsPerServer: 1000,
  promptChars: 200_000,
  pages: 200,
  descriptionChars: 2000,
  instructionChars: 4000,
  schemaChars: 64_000,
  messageBytes: 16 * 1024 * 1024,
  imagesPerResult: 8,
};

export const MCP_DEFAULTS = {
  /** How long a server is asked to keep a task: past the deadline of its job. */
  taskKeptMs: 2 * 86_400_000,
  startTimeoutMs: 5000,
  idleTimeoutMs: 60_000,
  timeoutMs: 600_000,
};
