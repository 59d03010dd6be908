import { useLayoutEffect, useState } from "preact/hooks";
import type { SessionQuery } from "../../../src/client/index.ts";
import { useAccount } from "../account.ts";
import { goTo, linkTo } from "../routes.ts";
import { DayField, Select, submitted, TextField } from "../ui/fields.tsx";
import { STATUSES } from "../ui/status.tsx";

const NAMES = ["text", "user", "status", "from", "to", "workspace"] as const;

/** As they stand in the address. One that is not set is empty. */
type Filters = Record<(typeof NAMES)[number], string>;

export function filtersIn(query: URLSearchParams): Filters {
  return Object.fromEntries(NAMES.map((name) => [name, query.get(name)?.trim() ?? ""])) as Filters;
}

export const isFiltered = (filters: Filters) => NAMES.some((name) => filters[name] !== "");

export function queryOf({ from, to, ...rest }: Filters): SessionQuery {
  const query = { ...rest, since: from && midnight(from, 0), until: to && midnight(to, 1) };
  return Object.fromEntries(Object.entries(query).filter(([, value]) => value !== ""));
}

/** In the viewer's time zone, where a day may have 23 or 25 hours. What is not a day is left for the server to refuse. */
function midnight(day: string, daysLater: number): string {
  const time = new Date(`${day}T00:00`);
  time.setDate(time.getDate() + daysLater);
  time.setHours(0);
  return Number.isNaN(time.getTime()) ? day : time.toISOString();
}

export function FilterForm({ applied, onSame }: { applied: Filters; onSame(): void }) {
  const { me } = useAccount();
  const [filters, setFilters] = useState(applied);
  // Not by a new key, which would take the keyboard's focus away.
  useLayoutEffect(() => setFilters(applied), [linkTo([], applied)]);

  function apply(wanted: Filters) {
    if (linkTo(["sessions"], wanted) === location.hash) onSame();
    else goTo(["sessions"], wanted);
  }
  const field = (name: keyof Filters, appliesAtOnce = (_value: string) => false) => ({
    value: filters[name],
    onValue(value: string) {
      setFilters({ ...filters, [name]: value });
      if (appliesAtOnce(value)) apply({ ...filters, [name]: value });
    },
  });
  // A year that is being typed goes through 0002, 0020 and 0202.
  const isWhole = (day: string) => !day.startsWith("0");
  const statuses = Object.entries(STATUSES).map(([status, [label]]) => [status, label] as const);
  return (
    <search>
      <form class="card padded stack" onSubmit={submitted(() => apply(filters))}>
        <div class="row bottom">
          <TextField label="Search" placeholder="Words that were said, or an id" maxLength={200} {...field("text")} />
          <button type="submit" class="button">
            Search
          </button>
        </div>
        <div class="fields filters">
          <TextField label="Started by" placeholder="Anyone" maxLength={256} {...field("user")} />
          <Select label="Status" options={[["", "Any"], ...statuses]} {...field("status", () => true)} />
          <DayField label="From" {...field("from", isWhole)} />
          <DayField label="To" {...field("to", isWhole)} />
          {(me.workspaces.length > 1 || applied.workspace) && (
            <Select
              label="Workspace"
              options={[["", "All"], ...new Set([applied.workspace || [], me.workspaces].flat())]}
              {...field("workspace", () => true)}
            />
          )}
        </div>
      </form>
    </search>
  );
}
