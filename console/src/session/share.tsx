import { useState } from "preact/hooks";
import type { SessionState } from "../../../src/client/index.ts";
import { useAccount } from "../account.ts";
import { useAction } from "../requests.ts";
import { Dialog } from "../ui/dialog.tsx";
import { Select, submitted, TextField } from "../ui/fields.tsx";
import { useStableRows } from "../ui/stable-rows.ts";
import { Badge, Note, Refused } from "../ui/states.tsx";
import { SteadyButton } from "../ui/steady-button.tsx";

const ACCESS = [
  ["read", "Read"],
  ["write", "Read and change"],
] as const;

export function ShareDialog({ state, onChange, onClose }: { state: SessionState; onChange(): void; onClose(): void }) {
  const { client } = useAccount();
  const { session, owner, shares } = state;
  const [user, setUser] = useState("");
  const [access, setAccess] = useState<(typeof ACCESS)[number][0]>("read");
  const { rows } = useStableRows(shares, (share) => share.user);
  const action = useAction();
  async function share() {
    await client.share(session, user.trim(), access).finally(onChange);
    setUser("");
  }
  return (
    <Dialog title="Share the session" onClose={onClose}>
      <p class="muted">
        {owner === null ? "It has no owner." : `It is ${owner}'s.`} Admins and auditors can always read it, and
        approvers see the questions that it asks.
      </p>
      <form class="row wrap bottom" onSubmit={submitted(() => action.run(share))}>
        <TextField label="User" value={user} onValue={setUser} required />
        <Select label="Access" value={access} onValue={setAccess} options={ACCESS} />
        <button type="submit" class="button primary" disabled={action.isBusy}>
          Share
        </button>
      </form>
      {access === "write" && state.workspace !== null && (
        <Note tone="warn">Their runs can then read and change every file of the workspace {state.workspace}.</Note>
      )}
      <Refused error={action.error} />
      {rows.length > 0 && (
        <ul class="card list" aria-label="Shared with">
          {rows.map(({ key, item, isGone }) => (
            <li key={key} class="row">
              <p class="grow">
                <strong>{item.user}</strong> {!isGone && (item.access === "read" ? "can read" : "can read and change")}
              </p>
              {isGone ? (
                <Badge>Removed</Badge>
              ) : (
                <SteadyButton onPress={() => action.run(() => client.unshare(session, item.user).finally(onChange))}>
                  Remove
                </SteadyButton>
              )}
            </li>
          ))}
        </ul>
      )}
    </Dialog>
  );
}
