import { useState } from "preact/hooks";
import type { Answers } from "../../../src/client/index.ts";
import { type Role, useAccount } from "../account.ts";
import { useAction, useLoad } from "../requests.ts";
import { Confirm, Dialog } from "../ui/dialog.tsx";
import { Checkbox, submitted, TextField } from "../ui/fields.tsx";
import { Page, When } from "../ui/page.tsx";
import { Await, Badge, Note, Refused } from "../ui/states.tsx";

const ROLES: [Role, string][] = [
  ["member", "starts runs and rolls back their own"],
  ["approver", "approves and denies calls"],
  ["auditor", "verifies and exports the audit trail"],
  ["admin", "does all that, and manages keys, stops and the catalogue"],
];

export function KeysPage() {
  const { client, me } = useAccount();
  const keys = useLoad(client.keys);
  const [isMaking, setMaking] = useState(false);
  const [revoking, setRevoking] = useState<Answers["Key"]>();
  const make = (
    <button type="button" class="button primary" onClick={() => setMaking(true)}>
      Make a key
    </button>
  );
  return (
    <Page title="Keys" about="A key stands for one user, and its roles say what it can do." actions={make}>
      <Await loaded={keys}>
        {(all) => (
          <ul class="card list" aria-label="Keys">
            {all.keys.map((key) => (
              <li key={key.id} class="row">
                <div class="grow">
                  <strong>{key.user}</strong> <span class="muted">{key.roles.join(", ")}</span>
                  <p class="small muted">
                    <code>{key.id}</code> · made <When at={key.createdAt} />
                  </p>
                </div>
                {key.service && <Badge>Service</Badge>}
                {key.id === me.key && <Badge tone="good">Yours</Badge>}
                {key.revokedAt === undefined ? (
                  <button type="button" class="button" onClick={() => setRevoking(key)}>
                    Revoke…
                  </button>
                ) : (
                  <Badge>Revoked</Badge>
                )}
              </li>
            ))}
          </ul>
        )}
      </Await>
      {isMaking && <NewKey onMade={keys.reload} onClose={() => setMaking(false)} />}
      {revoking && (
        <Confirm
          title={`Revoke ${revoking.user}'s key?`}
          verb="Revoke"
          act={() => client.revokeKey(revoking.id).then(keys.reload)}
          onClose={() => setRevoking(undefined)}
        >
          <p>It stops working at once, and cannot be brought back. Runs that it started are cancelled.</p>
          {revoking.id === me.key && <Note tone="warn">You are signed in with this key, and will be signed out.</Note>}
        </Confirm>
      )}
    </Page>
  );
}

function NewKey({ onMade, onClose }: { onMade(): void; onClose(): void }) {
  const { client } = useAccount();
  const [user, setUser] = useState("");
  const [roles, setRoles] = useState<Role[]>(["member"]);
  const [ownRoles, setOwnRoles] = useState("");
  const [service, setService] = useState(false);
  const all = [...roles, ...ownRoles.split(/[\s,]+/).filter(Boolean)];
  const [made, setMade] = useState<Answers["NewKey"]>();
  const action = useAction();
  async function make() {
    setMade(await client.createKey({ user: user.trim(), roles: all, service }));
    onMade();
  }
  if (made)
    return (
      <Dialog title={`${made.user}'s key`} closes="on purpose" onClose={onClose}>
        <Note tone="warn">Copy it now. Only its hash is stored, so it cannot be shown again.</Note>
        <input
          ref={focusOnce}
          class="mono"
          aria-label="The new key"
          readOnly
          value={made.key}
          onFocus={(event) => event.currentTarget.select()}
        />
      </Dialog>
    );
  return (
    <Dialog title="Make a key" closes={action.isBusy ? "never" : "on purpose"} onClose={onClose}>
      <form class="stack" onSubmit={submitted(() => action.run(make))}>
        <TextField label="User" value={user} onValue={setUser} required />
        {ROLES.map(([role, what]) => (
          <Checkbox
            key={role}
            label={`${role}: ${what}`}
            value={roles.includes(role)}
            onValue={(has) => setRoles(has ? [...roles, role] : roles.filter((other) => other !== role))}
          />
        ))}
        <TextField label="Other roles" placeholder="finance, legal" value={ownRoles} onValue={setOwnRoles} />
        <Checkbox
          label="Service key: an application may act with it for anyone, and give them these roles"
          value={service}
          onValue={setService}
        />
        <Refused error={action.error} />
        <button type="submit" class="button primary" disabled={action.isBusy || all.length === 0}>
          Make the key
        </button>
      </form>
    </Dialog>
  );
}

function focusOnce(input: HTMLInputElement | null): void {
  queueMicrotask(() => input?.focus());
}
