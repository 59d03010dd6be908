interface Column {
  day: string;
  value: number;
  /** The value as it reads, which may say more than the number. */
  text: string;
  /** Some of the day is missing from the value. */
  isPartial: boolean;
}

interface ChartProps {
  columns: Column[];
  budget: number | null;
  format(value: number): string;
}

const MOST_LABELS = 6;

/** A round number that holds the value, and whose half is round too. */
function ceilingOf(value: number): number {
  const power = 10 ** Math.floor(Math.log10(value));
  return ([1, 1.2, 1.6, 2, 2.4, 3, 4, 5, 6, 8].find((step) => step * power >= value) ?? 10) * power;
}

export function DailyChart({ columns, budget, format }: ChartProps) {
  const top = ceilingOf(Math.max(budget ?? 0, ...columns.map(({ value }) => value)) * 1.05 || 1);
  const height = (value: number) => `${(value / top) * 100}%`;
  const step = Math.ceil(columns.length / MOST_LABELS);
  const label = (day: string) =>
    new Date(day).toLocaleDateString("en", { month: "short", day: "numeric", timeZone: "UTC" });
  return (
    <div class="chart">
      {[0, top / 2, top].map((value) => (
        <div key={value} class="rule" style={{ bottom: height(value) }} aria-hidden="true">
          <span>{format(value)}</span>
        </div>
      ))}
      <ol>
        {columns.map(({ day, value, text, isPartial }, at) => (
          <li key={day} title={`${label(day)}: ${text}`} aria-label={`${label(day)}: ${text}`}>
            {isPartial && <span class="column partial" />}
            {value > 0 && (
              <span
                class={budget !== null && value >= budget ? "column over" : "column"}
                style={{ height: height(value) }}
              />
            )}
            {(columns.length - 1 - at) % step === 0 && <span class="day">{label(day)}</span>}
          </li>
        ))}
      </ol>
      {budget !== null && (
        <div class="rule budget" style={{ bottom: height(budget) }}>
          <span>Daily budget {format(budget)}</span>
        </div>
      )}
    </div>
  );
}

export function Meter({ label, used, held = 0, most }: { label: string; used: number; held?: number; most: number }) {
  const share = (value: number) => `${Math.min(100, most > 0 ? (value / most) * 100 : 100)}%`;
  const tone = used >= most ? "bad" : used >= most * 0.8 ? "warn" : "live";
  return (
    <div
      class={`meter ${tone}`}
      role="img"
      aria-label={`${label}: ${Math.round(Number.parseFloat(share(used)))}% used`}
    >
      <span style={{ width: share(used) }} />
      {held > 0 && <span class="held" style={{ width: share(held) }} />}
    </div>
  );
}
