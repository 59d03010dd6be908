import type { Driver } from "./driver.ts";

const LARGEST_STEP = 4096;

/**
 * Even deleting takes room, since the log must hold every page that a transaction changes. So work that does not fit
 * whole is done in smaller steps, and the space that each frees goes to the next. `step` deals with at most so many
 * items, and says whether it has finished.
 */
export function inAvailableRoom(driver: Driver, step: (most: number) => Promise<boolean>): Promise<void> {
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
