interface Queue {
  holders: number;
  waiting: Set<() => void>;
}

/** One queue for each name, in which `most` have their turn at once. A queue takes no memory while it is empty. */
export class Queues {
  private readonly queues = new Map<string, Queue>();

  constructor(private readonly most = 1) {}

  /** Runs `work` once it has a turn. */
  async inTurn<Result>(name: string, work: () => Promise<Result>): Promise<Result> {
    const leave = await this.enter(name);
    try {
      return await work();
    } finally {
      leave();
    }
  }

  /** Waits for a turn, or until the signal aborts. Gives the function that ends the turn, which may be called again. */
  async enter(name: string, signal?: AbortSignal): Promise<() => void> {
    const queue = this.queues.get(name) ?? { holders: 0, waiting: new Set() };
    this.queues.set(name, queue);
    let hasTurn = queue.holders < this.most;
    if (hasTurn) queue.holders++;
    else hasTurn = await handedOver(queue, signal);
    return () => {
      if (!hasTurn) return;
      hasTurn = false;
      const [next] = queue.waiting;
      if (next) next();
      else if (--queue.holders === 0) this.queues.delete(name);
    };
  }
}

/** True once a holder has passed its turn on, and false if the signal aborts first. */
function handedOver({ waiting }: Queue, signal?: AbortSignal): Promise<boolean> {
  return new Promise((resolve) => {
    const wake = (hasTurn: boolean) => {
      waiting.delete(takeTurn);
      signal?.removeEventListener("abort", giveUp);
      resolve(hasTurn);
    };
    const takeTurn = () => wake(true);
    const giveUp = () => wake(false);
    waiting.add(takeTurn);
    signal?.addEventListener("abort", giveUp);
    if (signal?.aborted) giveUp();
  });
}
