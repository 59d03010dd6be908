import { useState } from "preact/hooks";
import { count } from "../format.ts";
import { linkTo } from "../routes.ts";
import { Code, Literal } from "../ui/literal.tsx";
import { Badge } from "../ui/states.tsx";
import type { Call } from "./shapes.ts";

type Target = NonNullable<Call["targets"]>[number];

const AT_ONCE = 10;

const ORIGINS: Record<Target["origin"], string> = {
  user: "From the user",
  application: "From the application",
  field: "A field of a result",
  text: "Only in free text",
  none: "Found nowhere",
};

const SOURCES: Record<NonNullable<Target["source"]>, string> = {
  prompt: "the prompt",
  steer: "a steer",
  edit: "an approver's edit",
  note: "an approver's note",
  approval: "an earlier approval",
  instructions: "the instructions",
  context: "the run's context",
  principal: "who the user is",
  schema: "the tool's schema",
  result: "the result",
  echo: "a result that gave back an earlier argument",
  attachment: "an attachment",
  provider: "a tool that the provider ran",
};

const isUntrusted = ({ origin }: Pick<Target, "origin">) => origin === "text" || origin === "none";

interface TargetsProps extends Pick<Call, "targets" | "origins"> {
  /** Absent if the viewer may not read it, and so can follow no link. */
  session?: string;
}

/** Where the values came from that say whom or what a call acts on. Strangers may have written any of this text. */
export function Targets({ session, targets, origins = {} }: TargetsProps) {
  const [most, setMost] = useState(AT_ONCE);
  // The untrusted come first, so that a long list cannot hide one.
  const all = targets?.toSorted((a, b) => Number(isUntrusted(b)) - Number(isUntrusted(a)));
  return (
    <ul class="stack" aria-label="Targets">
      {all?.slice(0, most).map((target, at) => (
        <li key={at} class="target">
          <p>
            <span class="muted">
              <Literal text={target.argument} />
            </span>{" "}
            <span class="mono">
              <Literal text={target.value} />
            </span>
          </p>
          <p class="small muted">
            <Origin origin={target.origin} /> <Source session={session} target={target} />
          </p>
          {target.passage && <Code text={target.passage} />}
        </li>
      ))}
      {all && all.length > most && (
        <li>
          <button type="button" class="button" onClick={() => setMost(most * 4)}>
            Show more: {count(all.length - most)} are not shown
          </button>
        </li>
      )}
      {!all &&
        Object.entries(origins).map(([name, origin]) => (
          <li key={name}>
            <Literal text={name} /> <span class="muted">(erased)</span> <Origin origin={origin} />
          </li>
        ))}
    </ul>
  );
}

export function hasTargets({ origins = {} }: Pick<Call, "origins">): boolean {
  return Object.keys(origins).length > 0;
}

function Origin({ origin }: Pick<Target, "origin">) {
  return <Badge tone={isUntrusted({ origin }) ? "warn" : "plain"}>{ORIGINS[origin]}</Badge>;
}

function Source({ session, target }: { session?: string; target: Target }) {
  const { source, call, tool, run, session: above } = target;
  if (!source) return <>Nothing that the session was given or has read holds it.</>;
  const name = `${call} ${tool}`;
  return (
    <>
      {SOURCES[source]}
      {call && <> of {session ? <a href={linkTo(["sessions", above ?? session, call])}>{name}</a> : name}</>}
      {!call && run !== undefined && ` of run ${run}`}
      {above && ` in session ${above}`}
    </>
  );
}
