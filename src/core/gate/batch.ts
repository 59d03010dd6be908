import type { RunContext } from "../context.ts";
import type { CallState } from "../journal/entities.ts";
import type { ChangeSet, FileChange } from "../workspace.ts";
import { allEffects, type Checked } from "./checks.ts";
import { WorkspaceLock } from "./effects.ts";
import type { Conclusion } from "./settle.ts";

/** A larger call gains nothing from sharing a commit, and would hold the others up. */
const MOST_BYTES_OF_A_MEMBER = 256 * 1024;

/** `alone`: it cannot go with the calls ahead of it, and has left no trace. It must enter the gate again after them. */
export type Passed = Conclusion | "parked" | "alone";

/** A call's place in a batch, as the gate sees it. */
export interface Place {
  lock: WorkspaceLock;
  /** It is being checked while calls ahead of it have yet to land. */
  isBehind: boolean;
  /** Nothing that those calls change could alter what this one does. */
  isApart(checked: Checked): boolean;
  /** Its intent is recorded. Resolves once that is durable and every call ahead has settled. */
  join(plan: ChangeSet): Promise<void>;
}

interface Member {
  passing: Promise<Passed>;
  go?(durable: Promise<void>): void;
}

/**
 * File calls that are waiting in the lane share one commit for their intents, since a commit costs more than a write.
 * Each passes the whole gate, and they still land one at a time, in order.
 */
export class Batch {
  private readonly members = new Map<CallState, Member>();
  private readonly claimed: string[] = [];
  private readonly lock: WorkspaceLock;
  private durable?: Promise<void>;

  constructor(private readonly run: RunContext) {
    this.lock = new WorkspaceLock(run);
  }

  /** Takes each call as far as its intent, and stops at the first that does not get there or must be the last. */
  async prepare(calls: CallState[], pass: (call: CallState, place: Place) => Promise<Passed>): Promise<void> {
    for (const call of calls) {
      const mayGoOn = await new Promise<boolean>((resolve) => {
        const join = ({ changes, blobs }: ChangeSet) =>
          new Promise<void>((go) => {
            member.go = go;
            this.claimed.push(...changes.map(({ path }) => folded(path)));
            // A folder or a link decides where other paths lead, and whoever was asked may be about to say no.
            resolve(
              !call.approval &&
                isSmall(blobs) &&
                changes.every(({ before, after }) => isPlain(before) && isPlain(after)),
            );
          });
        const place = { lock: this.lock, isBehind: this.members.size > 0, isApart: this.isApart, join };
        const member: Member = { passing: pass(call, place) };
        this.members.set(call, member);
        member.passing.then(
          (passed) => {
            if (passed === "alone") this.members.delete(call);
            resolve(false);
          },
          () => resolve(false),
        );
      });
      if (!mayGoOn) return;
    }
  }

  has(call: CallState): boolean {
    return this.members.has(call);
  }

  /** Lets a call land. Those ahead of it must have settled. */
  async finish(call: CallState): Promise<Passed> {
    const { passing, go } = this.members.get(call) as Member;
    if (go) this.durable ??= this.run.journal.commit();
    if (this.durable) go?.(this.durable);
    const passed = await passing;
    this.members.delete(call);
    if (this.members.size === 0) await this.lock.release();
    return passed;
  }

  /** After a failure of the journal, the calls that are left remove their temporary files. */
  async abandon(cause: unknown): Promise<void> {
    const failure = Promise.reject(cause);
    for (const { go } of this.members.values()) go?.(failure);
    await Promise.allSettled([failure, ...[...this.members.values()].map(({ passing }) => passing)]);
  }

  private readonly isApart = (checked: Checked): boolean => {
    const paths = allEffects(checked).flatMap((effect) => ("path" in effect ? folded(effect.path) : []));
    const touches = (path: string) => this.claimed.some((other) => path.startsWith(other) || other.startsWith(path));
    return isSmall(checked.plan?.blobs) && !paths.some(touches);
  };
}

function isSmall(blobs: ChangeSet["blobs"] = new Map()): boolean {
  return [...blobs.values()].reduce((sum, { length }) => sum + length, 0) <= MOST_BYTES_OF_A_MEMBER;
}

function isPlain(entry: FileChange["before"]): boolean {
  return entry === null || entry.kind === "file";
}

/** Some file systems take other spellings for the same name. */
function folded(path: string): string {
  return path === "." ? "" : `${path.normalize("NFD").toUpperCase().toLowerCase()}/`;
}
