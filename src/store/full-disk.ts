import type { Driver } from "./driver.ts";

const LARGEST_STEP = 4096;

/**
 * Deleting needs free space too, since SQLite's log holds every page that a transaction changes. So if the work fails on
 * a full disk, it is done in smaller steps, each using the space that the last one freed. `step` handles at most `most`
 * items, and returns true when none is left.
 */
export function inStepsThatFit(driver: Driver, step: (most: number) => Promise<boolean>): Promise<void> {
  return inSteps(driver, async (most) => {
    const isDone = await step(most);
    if (!isDone) await shrink(driver);
    return isDone;
  });
}

/** Gives all free pages back to the file system. */
export async function shrink(driver: Driver): Promise<void> {
  await inSteps(driver, async (most) => (await driver.releasePages?.(most)) ?? true);
}

async function inSteps(driver: Driver, step: (most: number) => Promise<boolean>): Promise<void> {
  for (let most = Infinity; ; ) {
    try {
      if (await step(most)) return;
      most *= 2;
    } catch (error) {
      if (!(await driver.recoverRoom?.(error)) || most === 1) throw error;
      most = Math.min(LARGEST_STEP, Math.ceil(most / 4));
    }
  }
}
