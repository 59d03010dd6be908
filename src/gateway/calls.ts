import { randomUUID } from "node:crypto";
import type { CallToolResult } from "@modelcontextprotocol/server";
import { isBusy, untilFree } from "../core/busy.ts";
import { systemClock } from "../core/clock.ts";
import { LegatoError } from "../core/errors.ts";
import type { Call } from "../core/journal/call.ts";
import { canonicalJson } from "../core/json.ts";
import type { Approval } from "../core/policy.ts";
import { waitForAnswer } from "../core/session/answer-wait.ts";
import { DEFAULT_TENANT } from "../core/session/hold.ts";
import type { JobInfo } from "../core/session/job-info.ts";
import { NothingToJoin } from "../core/session/outside-calls.ts";
import { gatewayWords } from "../core/wording/gateway.ts";
import { isForTheirRole } from "../runtime/access.ts";
import type { WiredRuntime } from "../runtime.ts";
import { answerIn, mayAnswer } from "./elicitation.ts";
import type { Progress } from "./progress.ts";
import { errorResult, type Reply, replyOf, withNote } from "./results.ts";
import { ClientSessions, type Grouping, MADE_UP, type Request } from "./sessions.ts";
import { type Endings, Turns } from "./turns.ts";

export interface CallsOptions extends Grouping {
  runtime: WiredRuntime;
  /** How long a request waits for approval before it is answered as pending. */
  waitMs: number;
  /** The client's user has the right to answer questions. */
  mayApprove: boolean;
}

/** One `tools/call` request. */
export interface Exchange extends Endings {
  progress: Progress;
  /**
   * How its user can be asked, if at all: by a request from us while this one is open, or by ending this one with the
   * question, which the client's next request answers.
   */
  form?: { send(question: Approval, signal: AbortSignal): Promise<unknown> } | { question?: string; response: unknown };
}

/** Sees one client's requests through the gate. */
export class ClientCalls {
  private readonly sessions: ClientSessions;
  readonly turns = new Turns();

  constructor(
    private readonly options: CallsOptions,
    private readonly agent: string | undefined,
  ) {
    this.sessions = new ClientSessions(options, agent);
  }

  /** Gives the result, or else a question that the client must put to its user. */
  call(request: Request, exchange: Exchange): Promise<{ result: CallToolResult } | { ask: Approval }> {
    const { runtime, principal, waitMs } = this.options;
    const deadline = Date.now() + waitMs;
    const name = request.key ?? `${request.tool} ${canonicalJson(request.args)}`;
    return this.turns.take(name, exchange, async (abortSignal) => {
      let session = (await this.sessions.earlierFor(request)) ?? this.sessions.current;
      let onlyJoins = session !== this.sessions.current;
      const asked = new Set<string>();
      let key = request.key;
      for (;;) {
        const reply = await this.submit(
          session,
          { ...request, key, onlyJoins },
          { ...exchange, abortSignal, deadline },
        );
        if (reply === "busy") return { result: errorResult(gatewayWords.busy) };
        if (reply === "not-owed") {
          await this.sessions.settle(request);
          [session, onlyJoins] = [this.sessions.current, false];
          continue;
        }
        const { approval, job, result } = reply;
        if (job) {
          key = reply.key;
          if (await this.waitForJob(job, { ...exchange, abortSignal }, deadline)) continue;
          return { result };
        }
        if (!approval) {
          exchange.gone.throwIfAborted();
          if (onlyJoins && result._meta?.["legato/outcome"] === "unknown") this.sessions.continueIn(session);
          await Promise.all([
            runtime.calls.markDelivered(session, { principal }, reply.call),
            this.sessions.settle(request),
          ]);
          return { result };
        }
        key = reply.key;
        const form = asked.has(approval.id) || !this.mayAsk(approval) ? undefined : exchange.form;
        asked.add(approval.id);
        if (form && "response" in form) {
          if (form.question !== approval.id) return { ask: approval };
          await this.answer(approval, form.response);
        }
        if (!(await this.wait(approval, { ...exchange, form }, deadline)) || abortSignal.aborted) return { result };
      }
    });
  }

  /** `busy`: another process has kept the session until the deadline. `not-owed`: it has delivered the result itself. */
  private async submit(
    session: string,
    { tool, args, key, onlyJoins }: Request & { onlyJoins: boolean },
    { progress, abortSignal, gone, deadline }: Exchange & { abortSignal: AbortSignal; deadline: number },
  ): Promise<Reply | "busy" | "not-owed"> {
    const { runtime, principal } = this.options;
    let wasSettled = false;
    const takesUp = (call: Call) => {
      const isKeyless = call.key?.startsWith(MADE_UP) === true;
      wasSettled = isKeyless && call.settlement !== undefined;
      return isKeyless;
    };
    const attempt = () =>
      runtime.calls.submit(
        session,
        { principal },
        {
          ...{ tool, args, onlyJoins, abortSignal, origin: "agent", via: "mcp", agent: this.agent, asListed: true },
          ...(key === undefined ? { key: MADE_UP + randomUUID(), takesUp } : { key }),
          onProgress: ({ message, ...amount }) => progress.report(message, amount),
        },
        replyOf,
      );
    try {
      const reply = await untilFree(attempt, () => Date.now() >= deadline || gone.aborted);
      return wasSettled ? { ...reply, result: withNote(reply.result, gatewayWords.resent(reply.call)) } : reply;
    } catch (error) {
      if (error instanceof NothingToJoin) return "not-owed";
      if (isBusy(error)) return "busy";
      throw error;
    }
  }

  private mayAsk(question: Approval): boolean {
    const { mayApprove, principal } = this.options;
    const isApprover = mayApprove || isForTheirRole(question, principal);
    return isApprover && question.status === "waiting" && mayAnswer(question, principal);
  }

  /** True once anyone has settled the question: the client's user, or someone at the inbox. */
  private async wait(question: Approval, { form, progress, gone }: Exchange, deadline: number): Promise<boolean> {
    const { store, principal } = this.options;
    const over = new AbortController();
    const timer = setTimeout(() => over.abort(), deadline - Date.now());
    const signal = AbortSignal.any([over.signal, gone]);
    progress.report(gatewayWords.waiting(question));
    // A client that cannot show the form leaves the question to the inbox.
    const sent = form && "send" in form ? form.send(question, signal).catch(() => undefined) : undefined;
    const answered = sent?.then((response) => this.answer(question, response));
    answered?.catch(() => over.abort());
    try {
      const key = { tenant: principal.tenant ?? DEFAULT_TENANT, session: question.session };
      const isAnswered = await waitForAnswer({ store, clock: systemClock }, key, question.call, signal);
      if (isAnswered) progress.report(gatewayWords.running);
      return isAnswered;
    } finally {
      clearTimeout(timer);
      over.abort();
      await answered;
    }
  }

  /** True once the job has ended. A client that gives up meanwhile finds the job again by sending the same request. */
  private async waitForJob(job: JobInfo, exchange: Exchange & { abortSignal: AbortSignal }, deadline: number) {
    const { runtime, principal } = this.options;
    const over = new AbortController();
    const timer = setTimeout(() => over.abort(), deadline - Date.now());
    const abortSignal = AbortSignal.any([over.signal, exchange.gone, exchange.abortSignal]);
    exchange.progress.report(job.message ?? gatewayWords.running);
    await runtime.jobs.wait(job.session, { principal, call: job.call, abortSignal }).finally(() => clearTimeout(timer));
    return !abortSignal.aborted;
  }

  private async answer({ session, call, id: question }: Approval, response: unknown): Promise<void> {
    const { runtime, principal } = this.options;
    const verb = answerIn(response);
    if (!verb) return;
    await runtime.approvals[verb](session, call, { principal, question }).catch((error: unknown) => {
      // Someone else answered first, or the question has expired.
      if (!(error instanceof LegatoError && error.code === "not-waiting")) throw error;
    });
  }
}
