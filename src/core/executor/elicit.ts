import {
  checkedAnswer,
  ELICITATION_LIMITS,
  type Elicitation,
  type ElicitationOutcome,
  type ElicitationRequest,
  type FormValues,
} from "../elicitation.ts";
import { messageOf } from "../errors.ts";
import type { Call } from "../journal/call.ts";
import type { SessionContext } from "./context.ts";
import { maskedJson } from "./masking.ts";

/** Puts the questions of one attempt at a call to its user, one at a time, and records each with its answer. */
export class Elicitations {
  private readonly ended = new AbortController();
  private turn: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly session: SessionContext,
    private readonly call: Call,
    private readonly tool: string,
  ) {}

  /** `withdrawn` aborts if the server takes its question back. */
  ask(question: Elicitation, withdrawn: AbortSignal): Promise<ElicitationOutcome> {
    const unwanted = AbortSignal.any([withdrawn, this.ended.signal, this.session.signal]);
    const outcome = this.turn.then(() => this.put(question, unwanted));
    this.turn = outcome.catch(() => {});
    return outcome;
  }

  /** Withdraws a question that is still open, so that its record comes before the call's outcome. */
  end(): Promise<unknown> {
    this.ended.abort();
    return this.turn;
  }

  private async put(asked: Elicitation, unwanted: AbortSignal): Promise<ElicitationOutcome> {
    const { session, tool } = this;
    const { journal, clock, principal } = session;
    const [call, number] = [this.call.id, (this.call.elicited ?? 0) + 1];
    if (unwanted.aborted) return { action: "cancel", reason: "withdrawn" };
    if (number > ELICITATION_LIMITS.perCall) return { action: "decline", reason: "too-many" };

    const question = maskedJson(session, asked) as unknown as Elicitation;
    const place = { call, tool, number, expiresAt: clock.now() + ELICITATION_LIMITS.waitMs };
    const facts = { ...place, mode: asked.mode, user: principal.user };
    journal.record({ type: "elicitation.requested", facts, content: { question } });

    const expiry = new AbortController();
    const callOff = clock.after(ELICITATION_LIMITS.waitMs, () => expiry.abort());
    const signal = AbortSignal.any([unwanted, expiry.signal]);
    const request = { ...structuredClone(question), ...place, session: session.lease.session, principal, signal };
    const outcome = (await this.answerTo(question, request).finally(callOff)) ?? {
      action: "cancel",
      reason: unwanted.aborted ? "withdrawn" : "expired",
    };

    const { action, reason, content } = outcome;
    journal.record({
      type: "elicitation.answered",
      ...(!reason && { actor: principal.user ?? "user" }),
      facts: { call, number, action, reason },
      content: { values: maskedJson(session, content) as FormValues | undefined },
    });
    // Nothing that a person typed leaves before the journal says so.
    await journal.commit();
    return outcome;
  }

  /** Gives nothing if the request's signal aborts first. */
  private async answerTo(question: Elicitation, request: ElicitationRequest): Promise<ElicitationOutcome | undefined> {
    const { elicitor, journal, oversight, secrets } = this.session;
    const { signal } = request;
    if (!elicitor) return { action: "decline", reason: "unattended" };
    await journal.commit();
    try {
      const unwanted = new Promise((resolve) => signal.addEventListener("abort", resolve));
      const given = signal.aborted || (await Promise.race([unwanted, elicitor(request)]));
      if (signal.aborted) return undefined;
      if (given === undefined) return { action: "decline", reason: "unattended" };
      // An answer would let a tool go on that was stopped while the person thought.
      if ((await oversight?.stopOn?.(this.tool)) !== undefined) return { action: "cancel", reason: "stopped" };
      return checkedAnswer(question, given);
    } catch (error) {
      if (signal.aborted) return undefined;
      const message = `The question of ${request.call} ${this.tool} was cancelled: ${messageOf(error)}`;
      this.session.emit({ type: "notice", kind: "tools", message: secrets.mask(message) });
      return { action: "cancel", reason: "invalid" };
    }
  }
}
