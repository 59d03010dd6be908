import { checkAccess, isHost, may, userOf } from "../core/access.ts";
import { isBusy } from "../core/busy.ts";
import type { HeldSession } from "../core/conversation/context.ts";
import { LegatoError } from "../core/errors.ts";
import { checkJob, type JobCall, type JobContext, mayFollow, reportsAnEnd } from "../core/executor/job-check.ts";
import { isDecided, type JobPlace, readJobLog, recordCallback, recordCancelling } from "../core/executor/job-log.ts";
import { followJob } from "../core/executor/job-wait.ts";
import { sessionsWithJobs } from "../core/executor/ledger.ts";
import type { CallbackClaim } from "../core/job.ts";
import { isUnresolved } from "../core/journal/call.ts";
import { readState } from "../core/journal/checkpoint.ts";
import { settleEndedJobs } from "../core/loop/jobs.ts";
import { Redactor } from "../core/redaction.ts";
import { checkSecretsGiven } from "../core/secrets.ts";
import { checkSessionId, findSession, identityOf } from "../core/session/hold.ts";
import { type JobInfo, jobInfoOf, jobPlaceOf } from "../core/session/job-info.ts";
import type { SessionInfo } from "../core/store.ts";
import { isChild, rootOf } from "../core/task-ids.ts";
import type { Pins } from "../tools/registry.ts";
import { isDamageOrErasure } from "../trace/reading.ts";
import { type CallbackVerdict, callbackBody, callbackResponse, tokenOf } from "./callbacks.ts";
import { type HolderParts, nameOf, tenantOf } from "./holder.ts";
import type { ResumeOptions, SessionOptions } from "./options.ts";
import { definitionsIn } from "./run-scope.ts";
import type { Wiring } from "./wiring.ts";

/** A job's tool gets the `context` and `secrets` of its run, which are never stored. So they are given again. */
export type JobOptions<Context = unknown> = SessionOptions<Context> & Pick<ResumeOptions, "tools">;

/** The work that calls have started in other systems. None of these methods needs the session to be idle. */
export interface Jobs<Context = unknown> {
  /** The jobs whose calls have no outcome yet, in one session or in all that the principal may read. */
  list(options?: { session?: string } & Pick<SessionOptions, "principal">): Promise<JobInfo[]>;
  /** Polls those of the session's jobs that are due, once. Gives how they all stand. */
  check(session: string, options?: JobOptions<Context>): Promise<JobInfo[]>;
  /** Polls until one of the session's jobs has ended, or that of `call`. Gives how they all stand. */
  wait(session: string, options?: JobOptions<Context> & { call?: string }): Promise<JobInfo[]>;
  /** The job's status is then `unknown`, unless its tool confirms that it stopped or says how it ended. */
  cancel(session: string, call: string, options?: JobOptions<Context>): Promise<JobInfo>;
  /** Answers a request to a callback URL. `job` is set if the callback was taken, so that its session can be resumed. */
  receive(
    request: Request,
  ): Promise<{ response: Response; job?: Pick<JobInfo, "session" | "call"> & { tenant: string } }>;
}

/** A session's jobs as of one moment. */
interface Found {
  info: SessionInfo;
  place: JobPlace;
  open: JobCall[];
  /** Calls that were left `unknown`, which a callback may yet resolve. */
  inDoubt: JobCall[];
  pins: Pins;
}

export class SessionJobs implements Jobs {
  constructor(
    private readonly wiring: Wiring,
    private readonly parts: Pick<HolderParts, "store" | "oversight" | "callbacks" | "toolsFor">,
  ) {}

  async list({ session, ...given }: Parameters<Jobs["list"]>[0] = {}): Promise<JobInfo[]> {
    const { store } = this.parts;
    const [tenant, viewer] = [tenantOf(given), this.wiring.holder.viewerOf(given)];
    if (session !== undefined)
      checkAccess(viewer, "read", await findSession(store, { tenant, session: rootOf(checkSessionId(session)) }));
    const jobs: JobInfo[] = [];
    for (const id of session === undefined ? await sessionsWithJobs(store, tenant) : [session]) {
      const info = await store.findSession({ tenant, session: id });
      const root = isChild(id) ? await store.findSession({ tenant, session: rootOf(id) }) : info;
      if (!info || !root || !may(viewer, "read", root)) continue;
      // One session that cannot be read must not hide the others' jobs.
      const found = await this.find(info).catch((error) =>
        session === undefined ? ifUnreadable(error) : Promise.reject(error),
      );
      if (found) jobs.push(...(await infoOf(found)));
    }
    return jobs;
  }

  check(id: string, given: JobOptions = {}): Promise<JobInfo[]> {
    return this.withJobs(id, given, (found, contextFor) => {
      const own = [...found.open, ...found.inDoubt].filter((call) => mayFollow(contextFor(call), call));
      return Promise.all(own.map((call) => checkJob(contextFor(call), call)));
    });
  }

  wait(id: string, { call: only, ...given }: JobOptions & { call?: string } = {}): Promise<JobInfo[]> {
    return this.withJobs(id, given, async (found, contextFor) => {
      const wanted = found.open.filter((call) => only === undefined || call.id === only);
      const ended = new AbortController();
      const follow = (call: JobCall) => {
        const context = contextFor(call);
        const signal = AbortSignal.any([context.signal, ended.signal]);
        return followJob({ ...context, signal }, call, mayFollow(context, call));
      };
      if (wanted.length > 0) await Promise.race(wanted.map(follow)).finally(() => ended.abort());
    });
  }

  async cancel(id: string, call: string, given: JobOptions = {}, by = userOf(given.principal ?? {})): Promise<JobInfo> {
    const jobs = await this.withJobs(
      id,
      given,
      async ({ open, place }, contextFor) => {
        const job = open.find((one) => one.id === call);
        if (!job) throw new LegatoError("not-waiting", `${call} of session ${id} has no job running.`);
        await recordCancelling(place, call, by || "user");
        // Otherwise the request stands, for whoever follows the job.
        const context = contextFor(job);
        if (mayFollow(context, job) && context.tools.has(job.intent?.tool ?? "")) await checkJob(context, job);
      },
      false,
    );
    return jobs.find((job) => job.call === call) as JobInfo;
  }

  async receive(request: Request): ReturnType<Jobs["receive"]> {
    const { callbacks } = this.parts;
    if (!callbacks) throw new LegatoError("usage", "Give createRuntime callbacks: { url, secret } first.");
    if (typeof request?.url !== "string" || !URL.canParse(request.url))
      throw new LegatoError("usage", "jobs.receive takes a Request, as in new Request(url, { method, body }).");
    // A mail scanner or a link preview must not end a job.
    if (request.method !== "POST" && request.method !== "PUT")
      return { response: new Response(null, { status: 405, headers: { allow: "POST, PUT" } }) };
    const claim = callbacks.claimOf(tokenOf(request));
    const verdict = claim ? await this.wiring.holder.track(() => this.take(claim, request)) : "invalid";
    const job = claim && verdict === "accepted" && { tenant: claim.tenant, session: claim.session, call: claim.call };
    return { response: callbackResponse(verdict), ...(job && { job }) };
  }

  /**
   * Checks the jobs that are due, with no hold on the session and without settling them. With `always`, it checks even
   * those whose context or secrets are not given, so that they still end by a callback, a cancel or their deadline.
   */
  async checkDue(info: SessionInfo, given: JobOptions, always?: (call: JobCall) => boolean): Promise<void> {
    const found = await this.find(info);
    const contextFor = await this.contextsOf(found, given);
    const isChosen = always ?? ((call: JobCall) => mayFollow(contextFor(call), call));
    await Promise.all(
      [...found.open, ...found.inDoubt].filter(isChosen).map((call) => checkJob(contextFor(call), call)),
    );
  }

  /** A run that has had its say is resumed only for news, so its session's jobs are asked for some. */
  async beforeResume({ lease, conversation }: HeldSession, given: JobOptions): Promise<void> {
    const waits = this.wiring.internals.waitsForJobs && conversation.jobsEnded.length === 0;
    await (waits ? this.wait(lease.session, given) : this.checkDue(await findSession(this.parts.store, lease), given));
  }

  /**
   * Gives ended jobs' calls their outcomes, and says whether there were any. If a run holds the session, it does that
   * itself before its next request.
   */
  async settle(info: SessionInfo): Promise<boolean> {
    const { place, open, inDoubt } = await this.find(info);
    const logsOf = (calls: JobCall[]) => Promise.all(calls.map(({ id }) => readJobLog(place, id)));
    if (!(await logsOf(open)).some(({ end }) => end) && !(await logsOf(inDoubt)).some(isDecided)) return false;
    const { holder } = this.wiring;
    const holding = { principal: { tenant: info.tenant }, anywhere: true };
    const held = holder.heldForCalls.get(nameOf(info.session, holding));
    await (held ? settleEndedJobs(held.session) : holder.holdAdmitted(info, holding, settleEndedJobs)).catch(
      (error) => {
        if (!isBusy(error)) throw error;
      },
    );
    return true;
  }

  /** Stores a genuine callback. What the job's run was `given`, if that is known, is masked in the body. */
  async take(claim: CallbackClaim, request: Request, given: SessionOptions = {}): Promise<CallbackVerdict> {
    const { store } = this.parts;
    const info = await store.findSession(claim);
    if (!info || identityOf(info) !== claim.identity) return "invalid";
    const stage = await readState(store, info, ({ calls }) => {
      const call = calls.all.get(claim.call);
      return !call?.intent ? undefined : !call.settlement ? "open" : isUnresolved(call) ? "in-doubt" : "over";
    }).catch(ifUnreadable);
    if (!stage) return "invalid";
    const body = await callbackBody(request);
    if (body === undefined) return "too-large";
    if (stage === "over") return "ignored";
    const masked = this.wiring.holder.callerOf(given).secrets.mask(body);
    const place = this.placeOf(info);
    let verdict = await recordCallback(place, claim.call, masked);
    // Reports of progress must not use up the place of the one that says how the job ended.
    if (verdict === "too-many" && (await this.isFinal(info, claim.call, masked)))
      verdict = await recordCallback(place, claim.call, masked, true);
    if (stage === "in-doubt") {
      // Nobody follows such a job any more, so what it says is looked into now.
      await this.checkDue(info, { principal: { tenant: info.tenant } }, ({ id }) => id === claim.call);
      await this.settle(info);
    }
    return verdict;
  }

  private async isFinal(info: SessionInfo, id: string, body: string): Promise<boolean> {
    const found = await this.find(info);
    const call = [...found.open, ...found.inDoubt].find((one) => one.id === id);
    const contextFor = await this.contextsOf(found, { principal: { tenant: info.tenant } });
    return call !== undefined && reportsAnEnd(contextFor(call), call, body);
  }

  /** Lets `work` act on the open jobs, settles those that have ended, and gives how they all stand. */
  private withJobs(
    id: string,
    given: JobOptions,
    work: (found: Found, contextFor: (call: JobCall) => JobContext) => Promise<unknown>,
    needsContextAndSecrets = true,
  ): Promise<JobInfo[]> {
    const { holder } = this.wiring;
    return holder.track(async () => {
      await holder.reach(typeof id === "string" ? rootOf(id) : id, given, "write");
      const found = await this.find(await findSession(this.parts.store, { tenant: tenantOf(given), session: id }));
      const contextFor = await this.contextsOf(found, given);
      if (needsContextAndSecrets) for (const call of found.open) checkGiven(contextFor(call), call);
      await work(found, contextFor);
      await this.settle(found.info);
      return infoOf(found);
    });
  }

  private find(info: SessionInfo): Promise<Found> {
    return readState(this.parts.store, info, ({ calls }) => ({
      info,
      place: this.placeOf(info),
      open: [...calls.jobs].map((call) => ({ ...call })),
      inDoubt: [...calls.unknown.values()].filter(isUnresolved).map((call) => ({ ...call })),
      pins: [...calls.tools.values()],
    }));
  }

  private placeOf(info: SessionInfo): JobPlace {
    return jobPlaceOf(this.parts.store, this.wiring.holder.clock, info);
  }

  /** The host acts for whoever started each job. A user acts only for themselves. */
  private async contextsOf({ info, place, open, inDoubt, pins }: Found, given: JobOptions) {
    const { holder, tools: toolbox, resources } = this.wiring;
    const { oversight, callbacks, toolsFor } = this.parts;
    const caller = holder.callerOf(given);
    if (open.length + inDoubt.length > 0) await toolbox.refresh(caller.signal);
    const own = definitionsIn(given.tools).map((tool) => [tool.name, tool] as const);
    const tools = new Map([...(toolsFor?.(pins, nameOf(info.session, given)) ?? []), ...own]);
    const shared = { ...place, ...caller, tools, oversight, callbacks, workspace: resources.workspace, emit() {} };
    return (call: JobCall): JobContext => ({
      ...shared,
      redactor: new Redactor(),
      principal: isHost(caller.principal) ? call.caller.principal : caller.principal,
    });
  }
}

/** Without these the user's own job would never be polled, and nothing would say why. */
function checkGiven({ principal, forTools, runSecrets, lease }: JobContext, { id, caller }: JobCall): void {
  if (principal.user !== caller.principal.user) return;
  checkSecretsGiven(lease.session, caller.secrets, runSecrets);
  if (caller.hasContext && forTools.context === undefined)
    throw new LegatoError(
      "usage",
      `${id} was made with a context, which is never stored. Give it again, as { context }.`,
    );
}

function infoOf({ place, open }: Found): Promise<JobInfo[]> {
  return Promise.all(open.map((call) => jobInfoOf(place, call)));
}

function ifUnreadable(error: unknown): undefined {
  if (isDamageOrErasure(error)) return undefined;
  throw error;
}
