import { useEffect, useState } from "preact/hooks";
import { useAccount } from "../account.ts";
import { count } from "../format.ts";
import { useLoad } from "../requests.ts";
import { Await, Badge, Note } from "../ui/states.tsx";

const POLL_MS = 10_000;
const AT_ONCE = 50;
const SOURCES = { "built-in": "built in", pack: "tool pack", mcp: "MCP server" };

export function ToolList({ onStop }: { onStop(tool: string): void }) {
  const { client, stops } = useAccount();
  const listed = useLoad(client.tools, "", POLL_MS);
  const [wanted, setWanted] = useState("");
  const [most, setMost] = useState(AT_ONCE);
  const standing = stops.data?.stops.map(({ id }) => id).join();
  useEffect(listed.reload, [standing]);
  const words = wanted.trim().toLowerCase();
  return (
    <section class="stack">
      <div class="row">
        <h2 class="grow">Tools</h2>
        <input
          type="search"
          class="grow"
          aria-label="Find a tool"
          placeholder="Find a tool"
          value={wanted}
          onInput={(event) => setWanted(event.currentTarget.value)}
        />
      </div>
      <Await loaded={listed}>
        {({ tools, problems }) => {
          const found = tools.filter(({ name, description = "" }) =>
            `${name} ${description}`.toLowerCase().includes(words),
          );
          return (
            <>
              {problems.map((problem) => (
                <Note key={problem} tone="warn">
                  Some tools may be missing from this list. {problem}
                </Note>
              ))}
              <ul class="card list" aria-label="Tools">
                {found.slice(0, most).map(({ name, source, description, isStopped }) => (
                  <li key={name} class="row">
                    <div class="grow">
                      <strong class="mono">{name}</strong> <span class="chip">{SOURCES[source]}</span>
                      {description && <bdi class="clip small muted">{description}</bdi>}
                    </div>
                    {isStopped && <Badge tone="bad">Stopped</Badge>}
                    <button
                      type="button"
                      class="button"
                      aria-label={`Stop ${name}…`}
                      onClick={() => onStop(name)}
                      data-item
                    >
                      Stop…
                    </button>
                  </li>
                ))}
                {found.length === 0 && <li class="muted">No tool matches.</li>}
              </ul>
              {found.length > most && (
                <button type="button" class="button" onClick={() => setMost(most + AT_ONCE)}>
                  Show more: {count(found.length - most)} are not shown
                </button>
              )}
            </>
          );
        }}
      </Await>
    </section>
  );
}
