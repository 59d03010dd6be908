import { useState } from "preact/hooks";
import type { Answers } from "../../../src/client/index.ts";
import { useAccount, useKept } from "../account.ts";
import { count, plural } from "../format.ts";
import { useAction, useLoad } from "../requests.ts";
import { linkTo } from "../routes.ts";
import { Icon } from "../ui/icon.tsx";
import { Page, Stat, When } from "../ui/page.tsx";
import { Await, Badge, Refused } from "../ui/states.tsx";

const MOST_ROWS = 200;
const EXPORTS = [
  { label: "JSON Lines", name: "legato-audit.jsonl", query: { format: "jsonl" } },
  { label: "CSV", name: "legato-audit.csv", query: { format: "csv" } },
  { label: "Heads only", name: "legato-heads.jsonl", query: { heads: true } },
] as const;

export function AuditPage() {
  const { client } = useAccount();
  const [heads, setHeads] = useKept<{ name: string; text: string } | undefined>("heads", undefined);
  const [checks, setChecks] = useState(0);
  const verification = useLoad(() => client.verifyAudit({ against: heads?.text }), String(checks));
  const action = useAction();
  const verify = () => setChecks((sum) => sum + 1);

  function compareWith(kept: typeof heads) {
    setHeads(() => kept);
    verify();
  }
  async function choose(input: HTMLInputElement) {
    const [file] = input.files ?? [];
    if (file) compareWith({ name: file.name, text: await file.text() });
    // Otherwise choosing a newer file of the same name would do nothing.
    input.value = "";
  }

  async function download({ name, query }: (typeof EXPORTS)[number]) {
    const href = URL.createObjectURL(await (await client.exportAudit(query)).blob());
    Object.assign(document.createElement("a"), { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  }
  const again = (
    <button type="button" class="button" onClick={verify}>
      Verify again
    </button>
  );
  return (
    <Page title="Audit" about="Each session's records form a hash chain." actions={again}>
      <Await loaded={verification}>{(found) => <Findings {...found} heads={heads?.name} />}</Await>
      <section class="card padded stack">
        <h2>Export and compare</h2>
        <p class="muted">
          Someone who can write to the store could rebuild a whole chain. Keep the heads somewhere else and compare with
          them later, to find that too.
        </p>
        <div class="row wrap">
          {EXPORTS.map((kind) => (
            <button
              key={kind.name}
              type="button"
              class="button"
              disabled={action.isBusy}
              onClick={() => action.run(() => download(kind))}
            >
              {kind.label}
            </button>
          ))}
        </div>
        <label class="field">
          <span>Compare with kept heads</span>
          <input type="file" onChange={({ currentTarget }) => action.run(() => choose(currentTarget))} />
        </label>
        {heads && (
          <div class="row">
            <p class="grow">
              Every check compares with <bdi class="mono">{heads.name}</bdi>.
            </p>
            <button type="button" class="button" onClick={() => compareWith(undefined)}>
              Stop comparing
            </button>
          </div>
        )}
        <Refused error={action.error} />
      </section>
    </Page>
  );
}

function Findings(found: Answers["Verification"] & { heads?: string }) {
  const { ok, sessions, records, anchored, erased, problems, heads } = found;
  const compared = heads === undefined ? "but none was compared with a kept head" : `and agrees with ${heads}`;
  const good = records === 0 ? "There is nothing to verify yet" : `Every chain is intact, ${compared}`;
  return (
    <>
      <section class="card">
        <h2 class={`verdict ${ok ? (records === 0 ? "plain" : "good") : "bad"}`}>
          <Icon name={ok ? "audit" : "alert"} />
          {ok ? good : `${plural(problems.length, "problem")} found`}
        </h2>
        <dl class="stats">
          <Stat label="Sessions" value={count(sessions)} />
          <Stat label="Records" value={count(records)} />
          <Stat label="Compared with a kept head" value={count(anchored)} />
          <Stat label="Erased" value={count(erased.length)} />
        </dl>
      </section>
      {problems.length + erased.length > 0 && (
        <ul class="card list" aria-label="Problems and erasures">
          {problems.slice(0, MOST_ROWS).map(({ session, seq, fault, message }) => (
            <li key={`${session} ${seq} ${message}`} class="row">
              <Badge tone="bad">{fault}</Badge>
              <p class="grow">
                {session === ".admin"
                  ? "The admin log:"
                  : session && <a href={linkTo(["sessions", session])}>{session}</a>}{" "}
                {message}
              </p>
            </li>
          ))}
          {erased.slice(0, MOST_ROWS).map(({ session, by, time, reason, damage }) => (
            <li key={`${session} ${time}`} class="row">
              <Badge tone={damage ? "warn" : "plain"}>erased</Badge>
              <p class="grow">
                <code>{session}</code> by {by}, <When at={Date.parse(time)} />: <bdi>{reason}</bdi>
                {damage && ` It was already damaged: ${damage}`}
              </p>
            </li>
          ))}
          {Math.max(problems.length, erased.length) > MOST_ROWS && (
            <li class="muted">
              <code>legato audit verify</code> lists the rest.
            </li>
          )}
        </ul>
      )}
    </>
  );
}
