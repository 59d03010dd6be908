import { AsyncLocalStorage } from "node:async_hooks";
import {
  type ElicitRequestParams,
  type ElicitResult,
  isSpecType,
  RELATED_TASK_META_KEY,
  type RequestOptions,
  SdkError,
  SdkErrorCode,
  UrlElicitationRequiredError,
} from "@modelcontextprotocol/client";
import { userDigest } from "../../core/access.ts";
import type { Elicit } from "../../core/elicitation.ts";
import type { Principal } from "../../core/tool.ts";
import { elicitationWords } from "../../core/wording/mcp-content.ts";
import { isRefusal } from "./causes.ts";
import { NotSent } from "./failures.ts";
import { elicitationOf } from "./forms.ts";
import { MCP_DEFAULTS } from "./limits.ts";

/** The library's own timeout cannot be paused, so it is set as far off as a timer can be. */
const NEVER_MS = 2 ** 31 - 1;

/** Whoever makes a request. Without `elicit`, the server's questions about it are declined. */
export type Caller = { signal: AbortSignal; principal?: Principal; elicit?: Elicit };

/** Makes a request with these options, and calls `heard` whenever the server reports progress. */
export type Sender<Result> = (options: RequestOptions, heard: () => void) => Promise<Result>;

interface OpenRequest {
  caller: Caller;
  /** What the model is told of questions that got no answer. */
  notes: Set<string>;
  /** How many of its questions are open. The server is not silent while it waits for one. */
  asking: number;
  idle: NodeJS.Timeout;
}

/**
 * The requests that are open on one connection, which may serve many users. It finds whose request a server's question
 * belongs to, and declines the question if that is in doubt.
 */
export class Callers {
  private readonly open = new Map<AbortSignal | undefined, OpenRequest>();
  /** Set while the library reads a request's own HTTP stream, or works through its `input_required` result. */
  private readonly current = new AsyncLocalStorage<OpenRequest | undefined>();
  /** By user, until when a request that was given up on may still be running, and so may still ask. */
  private readonly abandoned = new Map<string, number>();

  constructor(
    private readonly server: string,
    private readonly idleTimeoutMs: number,
  ) {}

  /** Sends a request, which fails if the server falls silent. Adds to `notes` what became of its questions. */
  async send<Result>(caller: Caller, notes: Set<string>, send: Sender<Result>): Promise<Result> {
    const silence = new AbortController();
    const signal = AbortSignal.any([caller.signal, silence.signal]);
    const giveUp = () => request.asking > 0 || silence.abort(new SdkError(SdkErrorCode.RequestTimeout, "silent"));
    const request: OpenRequest = { caller, notes, asking: 0, idle: setTimeout(giveUp, this.idleTimeoutMs) };
    const attempt = () => send({ signal, timeout: NEVER_MS }, () => request.idle.refresh());
    this.open.set(signal, request);
    try {
      for (;;) {
        try {
          return await this.current.run(request, attempt);
        } catch (error) {
          if (!(await this.hasOpenedLinks(request, error, signal))) throw error;
        }
      }
    } catch (error) {
      const isOver = error instanceof NotSent || isRefusal(error);
      if (!isOver) this.abandoned.set(userOf(caller), Date.now() + MCP_DEFAULTS.timeoutMs);
      throw error;
    } finally {
      clearTimeout(request.idle);
      this.open.delete(signal);
      // While it is enabled, every promise in the process pays for it.
      if (this.open.size === 0) this.current.disable();
    }
  }

  /** Runs `work` on behalf of the request that was sent with this signal. */
  within<Result>(signal: AbortSignal | undefined, work: () => Result): Result {
    return this.current.run(this.open.get(signal), work);
  }

  async answer(params: ElicitRequestParams, withdrawn: AbortSignal): Promise<ElicitResult> {
    // A task outlives the call that started it, so nobody is waiting on it.
    if (params._meta?.[RELATED_TASK_META_KEY]) return { action: "decline" };
    const request = this.current.getStore() ?? this.onlyCandidate();
    if (request) return this.ask(request, params, withdrawn);
    for (const { notes } of this.open.values()) notes.add(elicitationWords.unanswered("ambiguous"));
    return { action: "decline" };
  }

  /** Before revision 2026-07-28, a question on a stream that all requests share does not say which it is about. */
  private onlyCandidate(): OpenRequest | undefined {
    const [only, another] = this.open.values();
    for (const [user, until] of this.abandoned) if (until <= Date.now()) this.abandoned.delete(user);
    if (!only || another) return undefined;
    return [...this.abandoned.keys()].every((user) => user === userOf(only.caller)) ? only : undefined;
  }

  private async ask(request: OpenRequest, params: ElicitRequestParams, withdrawn: AbortSignal): Promise<ElicitResult> {
    const { caller, notes } = request;
    const question = elicitationOf(this.server, params);
    if (!question || !caller.elicit) {
      notes.add(elicitationWords.unanswered(question ? "unattended" : "unfit"));
      return { action: "decline" };
    }
    request.asking++;
    try {
      const { action, content, reason } = await caller.elicit(question, withdrawn);
      if (action !== "accept") notes.add(elicitationWords.unanswered(reason ?? action));
      return { action, ...(content && { content }) };
    } finally {
      request.asking--;
      request.idle.refresh();
    }
  }

  /** Revision 2025-11-25 lets a server turn a request away until the user has been to some links. */
  private async hasOpenedLinks(request: OpenRequest, error: unknown, signal: AbortSignal): Promise<boolean> {
    const links = error instanceof UrlElicitationRequiredError ? error.elicitations : [];
    if (!Array.isArray(links) || links.length === 0 || !links.every(isSpecType.ElicitRequestURLParams)) return false;
    for (const link of links) if ((await this.ask(request, link, signal)).action !== "accept") return false;
    return true;
  }
}

function userOf({ principal = {} }: Caller): string {
  return `${principal.tenant} ${userDigest(principal)}`;
}
