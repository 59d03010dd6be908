import { useAccount } from "../account.ts";
import { count, plural } from "../format.ts";
import { useAction, useLoad } from "../requests.ts";
import { Dialog } from "../ui/dialog.tsx";
import { Await, Note, Refused } from "../ui/states.tsx";
import { SteadyButton } from "../ui/steady-button.tsx";
import { Source } from "./labels.tsx";

/** As many as one request approves. */
const MOST_TOOLS = 1000;

/** For a large API, or a release that renews every tool's version. It approves the versions that it lists, and no others. */
export function ApproveMany({ text, onChange, onClose }: { text: string; onChange(): void; onClose(): void }) {
  const { client } = useAccount();
  const waiting = useLoad(() => client.catalogue({ text, state: "pending", limit: MOST_TOOLS }));
  const action = useAction();
  const ids = waiting.data?.tools.map(({ version }) => version.id) ?? [];
  const reload = () => {
    waiting.reload();
    onChange();
  };
  const approve = () => action.run(() => client.approveTools(ids).finally(reload).then(onClose));
  const footer = (
    <>
      <div class="grow">
        <Refused error={action.error} />
      </div>
      <button type="button" class="button" disabled={action.isBusy} onClick={onClose}>
        Not now
      </button>
      {ids.length > 0 && (
        <SteadyButton tone="primary" disabled={action.isBusy} onPress={approve}>
          Approve {plural(ids.length, "tool")}
        </SteadyButton>
      )}
    </>
  );
  return (
    <Dialog title="Approve several" kind="large" closes={action.isBusy ? "never" : undefined} {...{ onClose, footer }}>
      <Await loaded={waiting}>
        {({ tools, total }) => (
          <>
            <Note tone="warn">
              {total > tools.length ? `The first ${count(tools.length)} of ${count(total)}` : "All"} that await review
              {text && " and match your search"}. This list shows neither whole definitions nor differences: open a tool
              to read those.
            </Note>
            <ul class="card list" aria-label="Tools to approve">
              {tools.map(({ name, version, versions }) => (
                <li key={version.id}>
                  <strong class="mono">{name}</strong>{" "}
                  <span class="small muted">
                    {versions > 1 ? "changed" : "new"} · {version.risk ?? "instructions"} ·{" "}
                    <Source source={version.source} />
                  </span>
                  <bdi class="clip small muted">{version.description}</bdi>
                </li>
              ))}
            </ul>
          </>
        )}
      </Await>
    </Dialog>
  );
}
