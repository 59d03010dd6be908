import { useEffect, useMemo, useState } from "preact/hooks";
import type { Answers } from "../../../src/client/index.ts";
import { useAccount } from "../account.ts";
import { costText, count, plural } from "../format.ts";
import { type Loaded, messageOf, useLoad } from "../requests.ts";
import { Select } from "../ui/fields.tsx";
import { Page } from "../ui/page.tsx";
import { Await, Empty, Note } from "../ui/states.tsx";
import { ApproveMany } from "./approve-many.tsx";
import { Source, STATES, StateBadge, shortId, type Tool } from "./labels.tsx";
import { ToolVersions } from "./versions.tsx";

type Use = Extract<Answers["Usage"], { of: "calls" }>;

const POLL_MS = { tools: 10_000, use: 60_000 };
const TYPING_MS = 200;
const PAGE_TOOLS = 50;
const DAYS = 30;

export function CataloguePage() {
  const { client, may } = useAccount();
  const [typed, setTyped] = useState("");
  const [query, setQuery] = useState({ text: "", state: "" as Tool["state"] | "", offset: 0 });
  const [opened, open] = useState<string>();
  const [isApprovingMany, setApprovingMany] = useState(false);
  useEffect(() => {
    const text = typed.trim();
    const timer = setTimeout(
      () => setQuery((old) => (old.text === text ? old : { ...old, text, offset: 0 })),
      TYPING_MS,
    );
    return () => clearTimeout(timer);
  }, [typed]);
  const ask = () => client.catalogue({ ...query, state: query.state || undefined, limit: PAGE_TOOLS });
  const listed = useLoad(ask, JSON.stringify(query), POLL_MS.tools);
  const use = useLoad(() => client.usage({ by: ["tool"], since: `${DAYS}d` }) as Promise<Use>, "", POLL_MS.use);
  const states = Object.entries(STATES).map(([state, { text }]) => [state as Tool["state"], text] as const);

  return (
    <Page title="Catalogue" about="Agents get only the versions that are approved here." isWide>
      <div class="row wrap">
        <input
          type="search"
          class="grow"
          aria-label="Find a tool"
          placeholder="Find a tool"
          maxLength={200}
          value={typed}
          onInput={(event) => setTyped(event.currentTarget.value)}
        />
        <Select
          label="Show"
          isInline
          value={query.state}
          onValue={(state) => setQuery({ ...query, state, offset: 0 })}
          options={[["", "All"], ...states]}
        />
      </div>
      <Await loaded={listed}>
        {({ tools, total, counts, problems }) => (
          <>
            {problems.map((problem) => (
              <Note key={problem} tone="warn">
                This list may be out of date. <bdi>{problem}</bdi>
              </Note>
            ))}
            {counts.pending > 0 && (
              <Note tone="warn">
                <div class="row wrap">
                  <span class="grow">
                    {plural(counts.pending, "tool")} {counts.pending === 1 ? "awaits" : "await"} review.
                  </span>
                  {may("admin") && counts.pending > 1 && (
                    <button type="button" class="button" onClick={() => setApprovingMany(true)}>
                      Approve several…
                    </button>
                  )}
                </div>
              </Note>
            )}
            {tools.length > 0 ? (
              <ToolTable tools={tools} use={use} onOpen={open} />
            ) : Object.values(counts).some(Boolean) ? (
              <Note>No tool matches.</Note>
            ) : (
              <Empty icon="catalogue" title="No tools yet">
                <p>The tools of the tenant's packs, MCP servers and lock appear here. Built-in tools do not.</p>
              </Empty>
            )}
            <Pager offset={query.offset} total={total} onOffset={(offset) => setQuery({ ...query, offset })} />
          </>
        )}
      </Await>
      {opened !== undefined && <ToolVersions name={opened} onChange={listed.reload} onClose={() => open(undefined)} />}
      {isApprovingMany && (
        <ApproveMany text={query.text} onChange={listed.reload} onClose={() => setApprovingMany(false)} />
      )}
    </Page>
  );
}

function ToolTable({ tools, use, onOpen }: { tools: Tool[]; use: Loaded<Use>; onOpen(name: string): void }) {
  const uses = useMemo(() => use.data && new Map(use.data.rows.map((row) => [row.tool, row])), [use.data]);
  return (
    <>
      <div class="card table catalogue">
        <table aria-label="Tools">
          <thead>
            <tr>
              {["tool", "state", "source", "version", "risk", "calls", "failed", "cost"].map((name, at) => (
                <th key={name} class={at > 4 ? "number" : undefined}>
                  {name}
                </th>
              ))}
            </tr>
          </thead>
          <tbody>
            {tools.map(({ name, state, version, versions }) => {
              const { calls = 0, notOk = 0, cost = 0, unpriced = 0 } = uses?.get(name) ?? {};
              const figures = { calls: count(calls), failed: count(notOk), cost: costText(cost, unpriced) };
              return (
                <tr key={name}>
                  <td class="tool">
                    <button type="button" class="mono" onClick={() => onOpen(name)} data-item>
                      {name}
                    </button>
                    <bdi class="clip small muted">{version.description}</bdi>
                  </td>
                  <td>
                    <StateBadge state={state} />
                  </td>
                  <td class="source">
                    <Source source={version.source} />
                  </td>
                  <td data-label="version">
                    <span class="mono">{shortId(version.id)}</span>
                    {versions > 1 && <span class="muted"> +{count(versions - 1)}</span>}
                  </td>
                  <td data-label="risk">{version.risk ?? "–"}</td>
                  {Object.entries(figures).map(([label, figure]) => (
                    <td key={label} class="number" data-label={label}>
                      {uses && version.risk ? figure : "–"}
                    </td>
                  ))}
                </tr>
              );
            })}
          </tbody>
        </table>
      </div>
      {!uses && use.error !== undefined && <Note tone="warn">Use could not be loaded. {messageOf(use.error)}</Note>}
      <p class="small muted">
        Figures cover the last {DAYS} days and all of a tool's versions. Failed calls include denied ones. Cost is an
        estimate of what the model charged to write a tool's calls and to read each result once. It leaves out what the
        tool's own service charges, and is zero for calls that came through /mcp.
      </p>
    </>
  );
}

function Pager({ offset, total, onOffset }: { offset: number; total: number; onOffset(offset: number): void }) {
  if (offset === 0 && total <= PAGE_TOOLS) return null;
  const end = Math.min(offset + PAGE_TOOLS, total);
  return (
    <div class="row">
      <p class="grow small muted">{offset < end && `${count(offset + 1)} to ${count(end)} of ${count(total)}`}</p>
      <button type="button" class="button" disabled={offset === 0} onClick={() => onOffset(offset - PAGE_TOOLS)}>
        Previous
      </button>
      <button type="button" class="button" disabled={end === total} onClick={() => onOffset(end)}>
        Next
      </button>
    </div>
  );
}
