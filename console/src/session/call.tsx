import { useState } from "preact/hooks";
import type { Answers } from "../../../src/client/index.ts";
import { useAccount } from "../account.ts";
import { costText, count, duration, moment, originText, plural } from "../format.ts";
import { useAction, useLoad } from "../requests.ts";
import { goTo, linkTo } from "../routes.ts";
import { Dialog } from "../ui/dialog.tsx";
import { Diff, HiddenWarning } from "../ui/diff.tsx";
import { Code, Literal } from "../ui/literal.tsx";
import { Fact } from "../ui/page.tsx";
import { Await, Note, Refused } from "../ui/states.tsx";
import { SteadyButton } from "../ui/steady-button.tsx";
import { isRunningJob, Outcome } from "./outcome.tsx";
import type { Call } from "./shapes.ts";
import { hasTargets, Targets } from "./targets.tsx";

type Detail = Answers["Call"];

const WITHHELD = { hidden: "it holds secrets", gone: "a version is no longer stored", "too-large": "it is too large" };
const DECISIONS = { allow: "Allowed", deny: "Denied", ask: "Asked", unattended: "Nobody could be asked" };

interface CallProps {
  session: string;
  id: string;
  /** The call before, this one and the next, as the trace has them. */
  around: (Call | undefined)[];
  workspace: string | null;
  /** Absent if the user may not change the session now. */
  onRollBack?(to: string | undefined): void;
  onResolved(): void;
}

export function CallPanel({ session, id, around, workspace, onRollBack, onResolved }: CallProps) {
  const { client } = useAccount();
  const [before, call, after] = around;
  const detail = useLoad(() => client.call(session, id), [id, call?.outcome, call?.undone, call?.resolved].join());
  const action = useAction();
  const [resolving, setResolving] = useState<string>();
  const step = (label: string, to?: Call) => (
    <button
      type="button"
      class="button plain"
      data-repeats
      disabled={!to}
      onClick={() => to && goTo(["sessions", session, to.call])}
    >
      {label}
    </button>
  );
  const resolve = (label: string, applied: boolean) => (
    <SteadyButton
      key={`${id} ${label}`}
      onPress={() => {
        setResolving(id);
        action.run(() => client.resolve(session, id, { applied }).finally(onResolved));
      }}
    >
      {label}
    </SteadyButton>
  );
  const footer = call && (
    <>
      <div class="row tight grow">
        {step("Previous", before)}
        {step("Next", after)}
      </div>
      {onRollBack && after && (
        <button type="button" class="button" onClick={() => onRollBack(id)}>
          Roll back to {id}…
        </button>
      )}
      {onRollBack && !call.undone && (
        <button type="button" class="button" onClick={() => onRollBack(before?.call)}>
          Roll back to before it…
        </button>
      )}
    </>
  );

  return (
    <Dialog
      title={`${id} ${call?.tool ?? ""}`}
      kind="drawer"
      footer={footer}
      onClose={() => goTo(["sessions", session])}
    >
      <Await loaded={detail}>
        {(found) => (
          <>
            <Facts call={found} />
            {found.outcome === "unknown" && !found.resolved && (
              <Note tone="warn">
                <p>Legato cannot tell whether this call took effect. Someone has to check.</p>
                {onRollBack && (
                  <div class="row wrap">
                    {resolve("It did", true)}
                    {resolve("It did not", false)}
                  </div>
                )}
              </Note>
            )}
            {resolving === id && <Refused error={action.error} />}
            {hasTargets(found) && (
              <>
                <h3>Where its targets came from</h3>
                <Targets key={id} session={session} targets={found.targets} origins={found.origins} />
              </>
            )}
            {found.changes.length > 0 && (
              <h3>{found.outcome === "ok" || found.observed ? "Changes" : "What it would have changed"}</h3>
            )}
            <CallDiffs diffs={found.diff} />
            {found.morePaths && <p class="muted">{plural(found.morePaths, "more path")} changed.</p>}
            {found.generated && (
              <p class="muted">
                <Literal text={found.generated} />
              </p>
            )}
            {workspace && found.diff.length === 1 && found.diff[0] && (
              <a href={linkTo(["blame"], { workspace, path: found.diff[0].path })}>Who last changed this file?</a>
            )}
            {found.output && (
              <Output key={id} session={session} call={id} told={found.output} isModels={found.origin === "model"} />
            )}
            <details open={found.diff.length === 0}>
              <summary>Arguments</summary>
              <Code text={found.args ? JSON.stringify(found.args, null, 2) : "They have been erased."} />
            </details>
          </>
        )}
      </Await>
    </Dialog>
  );
}

function Facts({ call }: { call: Detail }) {
  const { target, summary, risk, verdicts, durationMs, overlapped, tokens, cost, of, resolved } = call;
  return (
    <dl class="facts">
      {target && (
        <Fact label="Target">
          <span class="mono">
            <Literal text={target} />
          </span>
        </Fact>
      )}
      <Fact label="Outcome">
        <Outcome call={call} /> <bdi class="muted">{summary}</bdi>{" "}
        {resolved && (resolved === "applied" ? "It took effect." : "It did not take effect.")}
      </Fact>
      <Fact label="From">{originText(call)}</Fact>
      {call.hosted && <Fact label="Run by">The agent itself. Legato did not confine it.</Fact>}
      {call.key !== undefined && (
        <Fact label="Key">
          <Literal text={call.key} />
        </Fact>
      )}
      {call.child && (
        <Fact label="Sub-agent">
          <a href={linkTo(["sessions", call.child])}>{call.child}</a>
        </Fact>
      )}
      {call.job && (
        <Fact label="Job">
          Started {moment(call.job.startedAt)}
          {isRunningJob(call) && `, and times out ${moment(call.job.deadline)}`}.{" "}
          <Literal text={call.job.message ?? ""} />
        </Fact>
      )}
      {of && <Fact label="Takes up">{of}</Fact>}
      {risk && <Fact label="Risk">{risk}</Fact>}
      {call.elicitations?.map(({ message, action = "not answered", reason, by, values }, at) => (
        <Fact key={at} label="Server's question">
          {message !== undefined && <Literal text={message} />}
          <p>{[action, reason, by && `by ${by}`].filter(Boolean).join(" · ")}</p>
          {values && <Literal text={JSON.stringify(values)} />}
        </Fact>
      ))}
      {verdicts.map(({ decision, rule, question, observed, delegated }, at) => (
        <Fact key={at} label="Policy">
          {observed ? `Observed only. Would ${decision} by` : DECISIONS[decision]} <code class="chip">{rule}</code>
          {delegated && <p>The agent put the question to its own user.</p>}
          {question?.answers.map(({ by, decision, scope, note }, number) => (
            <p key={number}>
              {by} {decision === "allow" ? "approved" : "denied"} it
              {{ once: "", session: " for the session", always: " for always" }[scope]}
              {note && <bdi>: {note}</bdi>}
            </p>
          ))}
        </Fact>
      ))}
      {durationMs !== undefined && call.startedAt !== undefined && (
        <Fact label="Ran for">
          {duration(durationMs)}
          {overlapped && ", while the model was still writing"}
        </Fact>
      )}
      {tokens && (
        <Fact label="Cost (estimate)">
          {costText(cost)} · {count(tokens.written)} tokens written, {count(tokens.returned)} returned
        </Fact>
      )}
    </dl>
  );
}

export function CallDiffs({ diffs }: { diffs: Detail["diff"] }) {
  const titleOf = ({ title, withheld }: Detail["diff"][number]) =>
    withheld ? `${title}: not shown, since ${WITHHELD[withheld]}` : title;
  const text = diffs.flatMap((diff) => [titleOf(diff), ...diff.lines]).join("\n");
  if (!text) return null;
  return (
    <>
      <HiddenWarning text={text} />
      <Diff text={text} />
    </>
  );
}

function Output({ session, call, told, isModels }: { session: string; call: string; told: string; isModels: boolean }) {
  const { client } = useAccount();
  const [whole, setWhole] = useState<string>();
  const action = useAction();
  return (
    <>
      <div class="row">
        <h3 class="grow">
          {whole !== undefined ? "The whole output" : isModels ? "What the model was told" : "Output"}
        </h3>
        {whole === undefined && (
          <button
            type="button"
            class="button plain"
            onClick={() => action.run(() => client.artifact(session, call).then(setWhole))}
          >
            Load the whole output
          </button>
        )}
      </div>
      <Refused error={action.error} />
      <Code text={whole ?? told} />
    </>
  );
}
