import { Fragment } from "preact";
import { useEffect, useMemo, useState } from "preact/hooks";
import { useAccount } from "../account.ts";
import { Elicitations } from "../approvals/elicitations.tsx";
import { ApprovalList } from "../approvals/inbox.tsx";
import { costText, plural, some } from "../format.ts";
import { useAction } from "../requests.ts";
import { goTo } from "../routes.ts";
import { Icon } from "../ui/icon.tsx";
import { Page, When } from "../ui/page.tsx";
import { Await, Empty, Loading, Note, Refused } from "../ui/states.tsx";
import { Status } from "../ui/status.tsx";
import { SteadyButton } from "../ui/steady-button.tsx";
import { CallPanel } from "./call.tsx";
import { Composer, DroppedDraft } from "./composer.tsx";
import { Jobs } from "./jobs.tsx";
import { Latest } from "./latest.tsx";
import { OutsideCalls } from "./outside.tsx";
import { Relatives } from "./relatives.tsx";
import { ResumeDialog } from "./resume.tsx";
import { RollbackDialog, type RollbackRequest } from "./rollback.tsx";
import { RollbackNote, rollbacksInForce, StandingContext, standingIn } from "./rolled-back.tsx";
import { RunView } from "./run.tsx";
import { callsOf, isInEffect } from "./shapes.ts";
import { ShareDialog } from "./share.tsx";
import { Todos } from "./todos.tsx";
import { useWatcher } from "./watcher.ts";

const RUNS_AT_ONCE = 3;
const RESUMABLE = ["cancelled", "failed", "stuck", "unfinished"];

export function SessionPage({ id, call }: { id: string; call?: string }) {
  const { client, may, approvals, elicitations } = useAccount();
  const { snapshot, error, feed, refresh } = useWatcher(id);
  const [request, setRequest] = useState<RollbackRequest>();
  const [isSharing, setSharing] = useState(false);
  const [isResuming, setResuming] = useState(false);
  const action = useAction();
  const { state, trace } = snapshot ?? {};
  const calls = useMemo(() => (trace ? callsOf(trace) : []), [trace]);
  const standing = useMemo(() => (trace ? standingIn(trace, state?.rollback) : new Map()), [snapshot]);
  const asking = calls.flatMap(({ call, outcome }) => (outcome === "waiting" ? call : [])).join();
  useEffect(approvals.reload, [asking]);
  useEffect(elicitations.reload, [
    calls.flatMap((one) => one.elicitations?.map(({ action }) => `${action}`) ?? []).join(),
  ]);
  // Someone else may have resumed it.
  useEffect(() => setResuming(false), [state?.status]);

  const status = state?.status;
  // A sub-agent's session is continued, shared and rolled back with its parent's.
  const isOurs = may("member") && state !== undefined && state.access !== "read" && !trace?.parent;
  const mayChange = isOurs && status !== "erased" && status !== "damaged";
  // With a result, the last run has ended, and what waits is a call that outlived it.
  const isParked = status === "needs-approval" && !state?.result && trace?.runs.length !== 0;
  const isGoing = status === "running" || isParked;
  const mayRollBack = mayChange && status !== "running";
  const waiting = approvals.data?.approvals.filter(({ session }) => session === id) ?? [];
  const at = calls.findIndex((candidate) => candidate.call === call);
  const act = (send: () => Promise<unknown>) => () => action.run(() => send().finally(refresh));

  const about = state && trace && (
    <div class="row wrap">
      <span role="status">
        <Status status={state.status} />
      </span>
      <span>
        <code>{id}</code> · {state.workspace ?? "no workspace"} · {state.owner && `${state.owner} · `}
        {state.shares.length > 0 &&
          `shared with ${some(
            state.shares.map(({ user }) => user),
            3,
          )} · `}
        <When at={state.createdAt} />
        {trace.runs.length > 1 &&
          ` · ${plural(trace.runs.length, "run")}, ${costText(trace.totals.cost, trace.totals.unpricedRequests)}`}
      </span>
    </div>
  );
  const changes = mayChange && trace && (
    <>
      {isGoing && (
        <button type="button" class="button" disabled={action.isBusy} onClick={act(() => client.cancel(id))}>
          Cancel run
        </button>
      )}
      {RESUMABLE.includes(status ?? "") && (trace.runs.at(-1)?.status ?? "done") !== "done" && (
        <SteadyButton disabled={action.isBusy} onPress={act(() => client.resume(id))}>
          Resume
        </SteadyButton>
      )}
      {status === "over-budget" && (
        <button type="button" class="button" onClick={() => setResuming(true)}>
          Resume…
        </button>
      )}
      {mayRollBack && rollbacksInForce(trace).length > 0 && (
        <button type="button" class="button" onClick={() => setRequest({ undo: true })}>
          Take the rollback back…
        </button>
      )}
      {mayRollBack && calls.some(isInEffect) && (
        <button type="button" class="button" onClick={() => setRequest({})}>
          <Icon name="undo" />
          Roll back…
        </button>
      )}
    </>
  );

  const actions = (
    <>
      {waiting.length > 0 && (
        <button
          type="button"
          class="button"
          onClick={() => document.querySelector<HTMLElement>(".approval:not(.closed)")?.focus()}
        >
          Go to {plural(waiting.length, "question")}
        </button>
      )}
      {isOurs && state.access === "own" && (
        <button type="button" class="button" onClick={() => setSharing(true)}>
          Share…
        </button>
      )}
      {changes}
    </>
  );

  return (
    <Page title={state?.title ?? "Session"} about={about} actions={actions} isWide>
      <Refused error={action.error} />
      <Await loaded={{ data: snapshot, error, reload: refresh }}>
        {({ state, trace, seenAt }) => (
          <StandingContext.Provider value={standing}>
            {state.observed && <Note>Observed only. Policy's verdicts were recorded here, and none was enforced.</Note>}
            {trace.erased && <Note>Content of this session has been erased. What happened, and when, is kept.</Note>}
            {trace.problems.length > 0 && (
              <Note tone="bad">
                This session is damaged:{" "}
                {some(
                  trace.problems.map(({ message }) => message),
                  3,
                )}
                .
              </Note>
            )}
            <RollbackNote rollback={state.rollback} />
            <Relatives trace={trace} calls={calls} />
            <Jobs session={id} calls={calls} mayCancel={mayChange} onChange={refresh} />
            <Todos calls={calls} />
            <OutsideCalls session={id} trace={trace} afterRun={0} />
            <Latest items={trace.runs} atOnce={RUNS_AT_ONCE} noun="run">
              {(run) => {
                const isLast = run === trace.runs.at(-1);
                const isLive = isLast && run.status === "unfinished" && state.status === "running";
                return (
                  <Fragment key={run.run}>
                    <RunView
                      session={id}
                      run={run}
                      calls={calls}
                      feed={feed}
                      liveSince={isLive ? seenAt : undefined}
                      title={state.title}
                      isOnly={trace.runs.length === 1 && trace.outside.length === 0}
                    />
                    <OutsideCalls session={id} trace={trace} afterRun={run.run} />
                  </Fragment>
                );
              }}
            </Latest>
            {trace.runs.length === 0 && state.status === "running" && <Loading />}
            {trace.runs.length + calls.length === 0 && state.status !== "running" && (
              <Empty icon="sessions" title="No run is recorded" />
            )}
            {state.error && state.status === "failed" && state.undelivered.length === 0 && (
              <Note tone="bad">The run could not start: {state.error.message}</Note>
            )}
            <Elicitations session={id} />
            {state.status !== "erased" && <ApprovalList approvals={waiting} onDecided={refresh} />}
            {state.status === "erased" && <DroppedDraft session={id} />}
            {mayChange && (
              <Composer
                session={id}
                mode={state.mode}
                isGoing={isGoing}
                undelivered={state.undelivered}
                onSent={refresh}
              />
            )}
            {call && !request && (
              <CallPanel
                session={id}
                id={call}
                around={at < 0 ? [] : [calls[at - 1], calls[at], calls[at + 1]]}
                workspace={state.workspace}
                onRollBack={mayRollBack ? (to) => setRequest({ to }) : undefined}
                onResolved={refresh}
              />
            )}
            {isResuming && state.status === "over-budget" && (
              <ResumeDialog state={state} onDone={refresh} onClose={() => setResuming(false)} />
            )}
            {isSharing && <ShareDialog state={state} onChange={refresh} onClose={() => setSharing(false)} />}
            {request && (
              <RollbackDialog
                session={id}
                request={request}
                isParked={isParked}
                waiting={waiting.map((approval) => approval.call)}
                onDone={refresh}
                onClose={() => {
                  setRequest(undefined);
                  goTo(["sessions", id]);
                }}
              />
            )}
          </StandingContext.Provider>
        )}
      </Await>
    </Page>
  );
}
