import { useState } from "preact/hooks";
import type { Answers } from "../../../src/client/index.ts";
import { useAccount } from "../account.ts";
import { compact, costText, count, dollars, plural } from "../format.ts";
import { useLoad } from "../requests.ts";
import { linkTo } from "../routes.ts";
import { Select } from "../ui/fields.tsx";
import { Page, Stat } from "../ui/page.tsx";
import { Await, Empty, Note } from "../ui/states.tsx";
import { DailyChart, Meter } from "./chart.tsx";

type Requests = Extract<Answers["Usage"], { of: "requests" }>;

const DAY_MS = 86_400_000;
const POLL_MS = 30_000;
const MOST_ROWS = 50;
const PERIODS = ["7", "30", "90"].map((days) => [days, `Last ${days} days`] as const);
const GROUPINGS = ["model", "user", "tool", "session"] as const;

const tokensOf = (row?: Requests["total"]) => (row ? row.inputTokens + row.outputTokens : 0);

export function UsagePage() {
  const { client } = useAccount();
  const [period, setPeriod] = useState("30");
  async function load() {
    const quota = await client.quota();
    const days = Array.from({ length: Number(period) }, (_, back) =>
      new Date(Date.parse(quota.day) - back * DAY_MS).toISOString().slice(0, 10),
    ).reverse();
    return { quota, days, daily: (await client.usage({ by: ["day"], since: days[0] })) as Requests };
  }
  const usage = useLoad(load, period, POLL_MS);
  const actions = <Select label="Period" isInline value={period} onValue={setPeriod} options={PERIODS} />;
  return (
    <Page title="Usage" about="Spend against the tenant's quota. Days are in UTC." actions={actions}>
      <Await loaded={usage}>
        {({ quota, days, daily }) => (
          <>
            <Today quota={quota} unpriced={daily.rows.find(({ day }) => day === quota.day)?.unpriced ?? 0} />
            {daily.total.requests === 0 ? (
              <Empty icon="usage" title="No usage in this period">
                <p>Each request to a model is counted here when it ends.</p>
              </Empty>
            ) : (
              <>
                <Daily daily={daily} days={days} budget={quota.budget} />
                <Breakdown since={days[0]} />
              </>
            )}
          </>
        )}
      </Await>
    </Page>
  );
}

function Today({ quota, unpriced }: { quota: Answers["Quota"]; unpriced: number }) {
  const { spent, reserved, budget, activeRuns, concurrentRuns } = quota;
  const against = (measure: "cost" | "tokens", format: (value: number) => string) => {
    const most = budget[measure];
    if (most === null) return <span>no daily budget</span>;
    return (
      <>
        <span>
          of {format(most)}
          {reserved[measure] > 0 && `, and ${format(reserved[measure])} held for requests under way`}
        </span>
        <Meter label={`Today's ${measure}`} used={spent[measure]} held={reserved[measure]} most={most} />
      </>
    );
  };
  return (
    <dl class="card stats">
      <Stat label="Spent today" value={costText(spent.cost, unpriced)}>
        {against("cost", dollars)}
      </Stat>
      <Stat label="Tokens today" value={compact(spent.tokens)}>
        {against("tokens", compact)}
      </Stat>
      <Stat label="Runs going" value={count(activeRuns)}>
        <span>of {count(concurrentRuns)} at once</span>
        <Meter label="Runs" used={activeRuns} most={concurrentRuns} />
      </Stat>
    </dl>
  );
}

function Daily({ daily, days, budget }: { daily: Requests; days: string[]; budget: Answers["Quota"]["budget"] }) {
  const { total, rows } = daily;
  const [measure, setMeasure] = useState<"cost" | "tokens">(total.unpriced === total.requests ? "tokens" : "cost");
  const columns = days.map((day) => {
    const row = rows.find((candidate) => candidate.day === day);
    if (measure === "tokens")
      return { day, value: tokensOf(row), text: plural(tokensOf(row), "token"), isPartial: false };
    const { cost = 0, unpriced = 0 } = row ?? {};
    return { day, value: cost, text: costText(cost, unpriced), isPartial: unpriced > 0 };
  });
  return (
    <section class="card padded stack">
      <div class="row">
        <div class="grow">
          <h2>By day</h2>
          <p class="small muted">
            {costText(total.cost, total.unpriced)} · {compact(tokensOf(total))} tokens ·{" "}
            {plural(total.requests, "request")}
          </p>
        </div>
        <Select label="Show" isInline value={measure} onValue={setMeasure} options={["cost", "tokens"]} />
      </div>
      <DailyChart columns={columns} budget={budget[measure]} format={measure === "cost" ? dollars : compact} />
      {total.unpriced > 0 && (
        <Note>
          The cost leaves out {plural(total.unpriced, "request")} to a model with no price.
          {measure === "cost" && " A striped cap marks each day with some."}
        </Note>
      )}
    </section>
  );
}

function Breakdown({ since }: { since?: string }) {
  const { client } = useAccount();
  const [by, setBy] = useState<(typeof GROUPINGS)[number]>("model");
  const report = useLoad(() => client.usage({ by: [by], since }), `${by} ${since}`, POLL_MS);
  return (
    <section class="stack">
      <div class="row">
        <h2 class="grow">Where it went</h2>
        <Select label="By" isInline value={by} onValue={setBy} options={GROUPINGS} />
      </div>
      <Await loaded={report}>
        {({ of, rows }) => (
          <div class="card table">
            <table>
              <thead>
                <tr>
                  {[by, of, "tokens in", "tokens out", of === "calls" ? "cost (estimate)" : "cost"].map((name, at) => (
                    <th key={name} class={at > 0 ? "number" : undefined}>
                      {name}
                    </th>
                  ))}
                </tr>
              </thead>
              <tbody>
                {rows.slice(0, MOST_ROWS).map((row) => (
                  <tr key={row[by]}>
                    <td>{row.session ? <a href={linkTo(["sessions", row.session])}>{row.session}</a> : row[by]}</td>
                    <td class="number">{count("calls" in row ? row.calls : row.requests)}</td>
                    <td class="number">{count("calls" in row ? row.returnedTokens : row.inputTokens)}</td>
                    <td class="number">{count("calls" in row ? row.writtenTokens : row.outputTokens)}</td>
                    <td class="number">{costText(row.cost, row.unpriced)}</td>
                  </tr>
                ))}
              </tbody>
            </table>
            {rows.length > MOST_ROWS && (
              <p class="more">
                The dearest {MOST_ROWS} of {count(rows.length)}.
              </p>
            )}
          </div>
        )}
      </Await>
    </section>
  );
}
