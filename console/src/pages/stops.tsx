import { useEffect, useState } from "preact/hooks";
import type { Answers } from "../../../src/client/index.ts";
import { useAccount } from "../account.ts";
import { useAction } from "../requests.ts";
import { Confirm } from "../ui/dialog.tsx";
import { submitted, TextField } from "../ui/fields.tsx";
import { Page, When } from "../ui/page.tsx";
import { useStableRows } from "../ui/stable-rows.ts";
import { Await, Badge, Note, Refused } from "../ui/states.tsx";
import { SteadyButton } from "../ui/steady-button.tsx";
import { ToolList } from "./tool-list.tsx";

export function StopsPage() {
  const { client, me, stops } = useAccount();
  const [tool, setTool] = useState("");
  const [reason, setReason] = useState("");
  const [chosen, choose] = useState<{ tool: string } | { tenant: true }>();
  const action = useAction();
  useEffect(stops.reload, []);

  async function stop(what: { tool: string } | { tenant: true }) {
    await client.stop({ ...what, reason: reason.trim() || undefined });
    setTool("");
    setReason("");
    stops.reload();
  }
  const { rows } = useStableRows(stops.data?.stops ?? [], ({ id }) => id);
  const why = <TextField label="Reason (optional)" value={reason} onValue={setReason} maxLength={500} />;
  const stopAll = !stops.data?.stops.some((one) => one.tool === undefined) && (
    <button type="button" class="button danger" onClick={() => choose({ tenant: true })}>
      Stop the tenant…
    </button>
  );

  return (
    <Page title="Stops" about="A stop holds for every run until it is lifted." actions={stopAll}>
      <form
        class="card padded row wrap bottom"
        onSubmit={submitted(() => action.run(() => stop({ tool: tool.trim() })))}
      >
        <TextField
          label="Tool or pattern"
          placeholder="mcp__shop__*, or choose one below"
          value={tool}
          onValue={setTool}
          required
        />
        {why}
        <button type="submit" class="button primary" disabled={action.isBusy}>
          Stop the tool
        </button>
      </form>
      <Refused error={action.error} />
      <Await loaded={stops}>
        {(all) => (
          <>
            {rows.length > 0 && (
              <ul class="card list" aria-label="Stops">
                {rows.map(({ key, item, isGone }) => (
                  <StopRow key={key} stop={item} isGone={isGone} />
                ))}
              </ul>
            )}
            {all.stops.length === 0 && <Note>Nothing is stopped.</Note>}
          </>
        )}
      </Await>
      <ToolList onStop={(name) => choose({ tool: name })} />
      {chosen && (
        <Confirm
          title={`Stop ${"tool" in chosen ? chosen.tool : me.tenant}?`}
          verb={"tool" in chosen ? "Stop it" : "Stop the tenant"}
          act={() => stop(chosen)}
          onClose={() => {
            choose(undefined);
            setReason("");
          }}
        >
          <p>
            {"tool" in chosen
              ? "Its calls are refused until the stop is lifted, even in runs that are already going."
              : "Every run is cancelled, and none can start until the stop is lifted."}
          </p>
          {why}
        </Confirm>
      )}
    </Page>
  );
}

function StopRow({ stop, isGone }: { stop: Answers["Stops"]["stops"][number]; isGone: boolean }) {
  const { client, stops } = useAccount();
  const { tool, by, at, reason, byOperator } = stop;
  const action = useAction();
  const standing = isGone && stops.data?.stops.find((other) => other.tool === tool);
  const lift = () => action.run(() => client.liftStop(stop).finally(stops.reload));
  return (
    <li class="row wrap stop-row">
      <div class="grow">
        <strong class={tool && "mono"}>{tool ?? "The whole tenant"}</strong>
        <p class="small muted">
          {by} · <When at={at} /> {reason && <bdi>· {reason}</bdi>}
        </p>
        <Refused error={action.error} />
      </div>
      {isGone ? (
        <Badge tone={standing ? "warn" : "plain"}>
          {standing ? `Ended, but ${standing.by}'s stop stands` : "Lifted"}
        </Badge>
      ) : byOperator ? (
        <Badge>Only the operator can lift it</Badge>
      ) : (
        <SteadyButton disabled={action.isBusy} onPress={lift}>
          Lift
        </SteadyButton>
      )}
    </li>
  );
}
