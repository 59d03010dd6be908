import type { ComponentChildren } from "preact";
import { ApiError } from "../../../src/client/index.ts";
import { type Loaded, messageOf } from "../requests.ts";
import { Icon, type IconName } from "./icon.tsx";

export type Tone = "good" | "warn" | "bad" | "live" | "plain";

export function Loading() {
  return (
    <div class="card loading" role="status" aria-label="Loading">
      <span />
      <span />
      <span />
    </div>
  );
}

export function Empty({ icon, title, children }: { icon: IconName; title: string; children?: ComponentChildren }) {
  return (
    <div class="card empty">
      <Icon name={icon} />
      <h2>{title}</h2>
      {children}
    </div>
  );
}

export function Failure({ error, title, retry }: { error: unknown; title?: string; retry(): void }) {
  // Asking again would get the same answer.
  if (error instanceof ApiError && [400, 404, 410].includes(error.status))
    return (
      <Empty icon="info" title={error.status === 400 ? "That has no answer" : "Nothing was found"}>
        <p role="alert">{error.message}</p>
      </Empty>
    );
  return (
    <div class="card empty bad" role="alert">
      <Icon name="alert" />
      <h2>{title ?? "This could not be loaded"}</h2>
      <p>{messageOf(error)}</p>
      <button type="button" class="button" onClick={retry}>
        Try again
      </button>
    </div>
  );
}

export function Await<Data>({ loaded, children }: { loaded: Loaded<Data>; children(data: Data): ComponentChildren }) {
  const { data, error, reload } = loaded;
  if (data === undefined) return error === undefined ? <Loading /> : <Failure error={error} retry={reload} />;
  // The shell has a banner for a server that is away.
  const isStale = error !== undefined && !(error instanceof TypeError);
  return (
    <>
      {isStale && <Note tone="warn">This may be out of date. {messageOf(error)}</Note>}
      {children(data)}
    </>
  );
}

export function Note({ tone = "plain", children }: { tone?: Tone; children: ComponentChildren }) {
  return (
    <div class={`note ${tone}`}>
      <Icon name={tone === "good" ? "check" : tone === "bad" || tone === "warn" ? "alert" : "info"} />
      <div class="grow">{children}</div>
    </div>
  );
}

/** Why something that the user asked for was not done. */
export function Refused({ error }: { error: unknown }) {
  if (error === undefined) return null;
  return (
    <div role="alert">
      <Note tone="bad">{messageOf(error)}</Note>
    </div>
  );
}

export function Badge({ tone = "plain", children }: { tone?: Tone; children: ComponentChildren }) {
  return <span class={`badge ${tone}`}>{children}</span>;
}
