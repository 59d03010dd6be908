import { sleep } from "../core/clock.ts";
import type { HeldSession } from "../core/conversation/context.ts";
import { callStatusOf } from "../core/journal/call.ts";
import { repairFiles } from "../core/recovery/power-cut.ts";
import { OutsideCalls } from "../core/session/outside-calls.ts";
import type { SessionInfo } from "../core/store.ts";
import { finishInterruptedUndo } from "../core/undo/undo.ts";
import { nameOf, type SessionHolder } from "./holder.ts";
import type { SessionOptions } from "./options.ts";
import { withNothingStaged } from "./sessions.ts";

/** However busy a session is, it stops lingering after this long, so that other processes get their turn. */
const LONGEST_LINGER_MS = 1000;

export interface HeldForCalls {
  session: HeldSession;
  calls: OutsideCalls;
}

interface OpenSession {
  users: number;
  /** How often it has been used. */
  uses: number;
  /** Calls are admitted one at a time, which is what gives them their order. */
  admitted: Promise<unknown>;
  held?: HeldForCalls & { since: number; letGo(): void; released: Promise<void> };
}

/** The sessions that a runtime holds, each for as long as any outside call is under way in it. */
export class OpenSessions {
  private readonly open = new Map<string, OpenSession>();

  constructor(
    private readonly holder: SessionHolder,
    /** `lingerMs` keeps a session for that much longer, which spares a call that follows at once from taking it again. */
    private readonly options: { lingerMs?: number; checksAccess?: boolean; onHold?(): void } = {},
  ) {}

  /** `admit` runs in its turn among the session's other calls. The function that it gives may overlap with them. */
  use<Result>(
    id: string,
    given: SessionOptions,
    admit: (held: HeldForCalls) => Promise<() => Promise<Result>>,
  ): Promise<Result> {
    const name = nameOf(id, given);
    const entry = this.open.get(name) ?? { users: 0, uses: 0, admitted: Promise.resolve() };
    this.open.set(name, entry);
    entry.users++;
    entry.uses++;
    return this.holder.track(async () => {
      try {
        const rest = await inTurn(entry, async () => admit(await this.hold(entry, id, given)));
        return await rest();
      } finally {
        if (--entry.users === 0 && this.mayLinger(entry)) this.releaseSoon(name, entry);
        else if (entry.users === 0) await this.release(name, entry);
      }
    });
  }

  private async hold(entry: OpenSession, id: string, given: SessionOptions): Promise<HeldForCalls> {
    if (entry.held && !this.options.checksAccess) return entry.held;
    const info = await this.holder.admit(id, { ...given, create: true });
    entry.held ??= await this.take(info, given);
    return entry.held;
  }

  /** Holds the session until `letGo` is called. */
  private take(info: SessionInfo, given: SessionOptions): Promise<NonNullable<OpenSession["held"]>> {
    const { holder } = this;
    return new Promise((resolve, reject) => {
      const work = async (session: HeldSession) => {
        this.options.onHold?.();
        await repairFiles(withNothingStaged(session), false);
        await finishInterruptedUndo(session);
        const [name, held] = [nameOf(info.session, given), { session, calls: new OutsideCalls(session) }];
        holder.heldForCalls.set(name, held);
        await new Promise<void>((letGo) => resolve({ ...held, since: holder.clock.now(), letGo, released }));
        holder.heldForCalls.delete(name);
        // An answer to an approval may still be on its way to the store. If that fails, whoever gave it is told.
        await session.journal.commit().catch(() => {});
      };
      const released: Promise<void> = holder.whenFree(() => holder.holdAdmitted(info, given, work));
      released.catch(reject);
    });
  }

  /** Whoever answers a question from another process needs the session. */
  private mayLinger({ held }: OpenSession): boolean {
    if (!held || !this.options.lingerMs || this.holder.clock.now() - held.since > LONGEST_LINGER_MS) return false;
    return ![...held.session.calls.open].some((call) => callStatusOf(call) === "awaiting-approval");
  }

  private releaseSoon(name: string, entry: OpenSession): void {
    const { uses } = entry;
    const linger = async () => {
      await sleep(this.holder.clock, this.options.lingerMs ?? 0);
      if (entry.uses === uses) await this.release(name, entry);
    };
    // A lease that cannot be given back runs out by itself.
    this.holder.track(linger).catch(() => {});
  }

  private async release(name: string, entry: OpenSession): Promise<void> {
    await inTurn(entry, async () => {
      const { held } = entry;
      if (entry.users > 0) return;
      entry.held = undefined;
      held?.letGo();
      await held?.released;
    });
    if (entry.users === 0 && !entry.held && this.open.get(name) === entry) this.open.delete(name);
  }
}

function inTurn<Result>(entry: OpenSession, work: () => Promise<Result>): Promise<Result> {
  const result = entry.admitted.then(work);
  entry.admitted = result.catch(() => {});
  return result;
}
