import { useState } from "preact/hooks";
import type { Answers } from "../../../src/client/index.ts";
import { useAccount } from "../account.ts";
import { plural } from "../format.ts";
import { useAction, useLoad } from "../requests.ts";
import { Dialog } from "../ui/dialog.tsx";
import { Diff, HiddenWarning } from "../ui/diff.tsx";
import { Code } from "../ui/literal.tsx";
import { Fact, When } from "../ui/page.tsx";
import { Await, Badge, Refused } from "../ui/states.tsx";
import { SteadyButton } from "../ui/steady-button.tsx";
import { Source, StateBadge, shortId } from "./labels.tsx";

type Version = Answers["ToolHistory"]["versions"][number];

interface ToolVersionsProps {
  name: string;
  onChange(): void;
  onClose(): void;
}

/** It does not poll, so a definition never changes under its reader. The server refuses one that is out of date. */
export function ToolVersions({ name, onChange, onClose }: ToolVersionsProps) {
  const { client, may } = useAccount();
  const history = useLoad(() => client.toolVersions(name), name);
  const action = useAction();
  const decide = (request: () => Promise<unknown>) =>
    action.run(() =>
      request().finally(() => {
        history.reload();
        onChange();
      }),
    );
  const buttonsOf = ({ id, state, isListed }: Version) => (
    <div class="row wrap">
      {state !== "approved" && isListed && (
        <SteadyButton
          tone="primary"
          disabled={action.isBusy}
          onPress={() => decide(() => client.approveTools([id], { reinstate: state === "withdrawn" }))}
        >
          {state === "withdrawn" ? "Reinstate" : "Approve"}
        </SteadyButton>
      )}
      {state !== "withdrawn" && (
        <SteadyButton disabled={action.isBusy} onPress={() => decide(() => client.withdrawTool(name, id))}>
          {state === "pending" ? "Reject" : "Withdraw this version"}
        </SteadyButton>
      )}
    </div>
  );
  // A refusal stands in the footer, which stays in view however far the reader has scrolled.
  const footer = may("admin") && (
    <>
      <div class="grow">
        <Refused error={action.error} />
        {action.error === undefined && (
          <p class="small muted">A withdrawn tool's next call is denied. One that is already running may finish.</p>
        )}
      </div>
      {history.data?.versions.some(({ state }) => state !== "withdrawn") && (
        <SteadyButton tone="danger" disabled={action.isBusy} onPress={() => decide(() => client.withdrawTool(name))}>
          Withdraw the tool
        </SteadyButton>
      )}
    </>
  );

  return (
    <Dialog title={name} kind="large" closes={action.isBusy ? "never" : undefined} onClose={onClose} footer={footer}>
      <Await loaded={history}>
        {({ versions, older }) => (
          <>
            {versions.map((version) => (
              <section key={version.id} class="card padded stack" aria-label={`Version ${shortId(version.id)}`}>
                <VersionFacts version={version} />
                <Definition version={version} />
                {may("admin") && buttonsOf(version)}
              </section>
            ))}
            {older > 0 && <p class="small muted">Not shown: {plural(older, "more version")}.</p>}
          </>
        )}
      </Await>
    </Dialog>
  );
}

function VersionFacts({ version }: { version: Version }) {
  const { id, state, isListed, source, label, risk, seenAt, decision } = version;
  return (
    <>
      <div class="row wrap">
        <h3 class="mono" title={id}>
          {shortId(id)}
        </h3>
        <StateBadge state={state} />
        {!isListed && <Badge>No longer listed</Badge>}
      </div>
      <dl class="facts">
        <Fact label="Source">
          <Source source={source} />
        </Fact>
        {label !== undefined && (
          <Fact label="Tool version">
            <bdi>{label}</bdi>
          </Fact>
        )}
        <Fact label="Code">{source.integrity ? <bdi class="mono">{source.integrity}</bdi> : "not pinned"}</Fact>
        {risk && <Fact label="Risk">{risk}</Fact>}
        <Fact label="First seen">
          <When at={seenAt} />
        </Fact>
        {decision && (
          <Fact label={state === "approved" ? "Approved" : "Withdrawn"}>
            <When at={decision.at} /> by <bdi>{decision.by}</bdi>
          </Fact>
        )}
      </dl>
    </>
  );
}

/** What has to be read for a decision is open. The rest is drawn only when it is asked for. */
function Definition({ version: { state, isListed, definition, since, difference } }: { version: Version }) {
  const needsReading = isListed && state !== "approved";
  const [isOpen, setOpen] = useState(needsReading && since === undefined);
  return (
    <>
      {isListed && <HiddenWarning text={definition} />}
      {since !== undefined && (
        <details open={needsReading}>
          <summary>Changes since {shortId(since)}</summary>
          {difference ? <Diff text={difference} /> : <p class="muted">Only its source, or a masked secret, differs.</p>}
        </details>
      )}
      <details open={isOpen} onToggle={(event) => setOpen(event.currentTarget.open)}>
        <summary>Whole definition</summary>
        {isOpen && <Code text={definition} />}
      </details>
    </>
  );
}
