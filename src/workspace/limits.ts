/** What one call may change. Both sides of every change are held in memory and stored, so that it can be undone. */
export const limits = {
  fileBytes: 64 * 1024 * 1024,
  callBytes: 256 * 1024 * 1024,
  callEntries: 10_000,
} as const;
