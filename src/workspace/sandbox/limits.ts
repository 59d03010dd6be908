export interface SandboxLimits {
  /** Resident in all of a command's processes together. */
  memoryBytes: number;
  processes: number;
  /** Of any one file that a command writes. */
  fileBytes: number;
  /** All that a command or a job prints. */
  outputBytes: number;
  /** Running at once in one session. */
  jobs: number;
  /** What one command on an overlay may change. Both sides of every change are held in memory and stored. */
  changedEntries: number;
  changedBytes: number;
}

export const defaultLimits: Readonly<SandboxLimits> = {
  memoryBytes: 8 * 2 ** 30,
  processes: 1024,
  fileBytes: 4 * 2 ** 30,
  outputBytes: 2 ** 30,
  jobs: 8,
  changedEntries: 100_000,
  changedBytes: 512 * 2 ** 20,
};
