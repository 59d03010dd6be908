import type { ComponentChildren } from "preact";
import { useEffect, useRef } from "preact/hooks";
import { ago, moment } from "../format.ts";

interface PageProps {
  title: string;
  about?: ComponentChildren;
  actions?: ComponentChildren;
  isWide?: boolean;
  children: ComponentChildren;
}

export function Page({ title, about, actions, isWide, children }: PageProps) {
  const heading = useRef<HTMLHeadingElement>(null);
  useEffect(() => {
    document.title = `${title} · Legato`;
  }, [title]);
  // A hash route loads no document, so nothing else would tell a screen reader that the page has changed.
  useEffect(() => {
    scrollTo(0, 0);
    if (document.activeElement?.closest("main form, dialog")) return;
    const field = heading.current?.closest(".page")?.querySelector<HTMLElement>("[data-first]");
    (field ?? heading.current)?.focus();
  }, []);
  return (
    <div class={isWide ? "page wide" : "page"}>
      <header class="page-head">
        <div class="grow">
          <h1 ref={heading} tabIndex={-1}>
            {title}
          </h1>
          {about && <div class="about">{about}</div>}
        </div>
        {actions && <div class="row wrap">{actions}</div>}
      </header>
      {children}
    </div>
  );
}

export function When({ at }: { at: number }) {
  return (
    <time dateTime={new Date(at).toISOString()} title={moment(at)}>
      {ago(at)}
    </time>
  );
}

export function Stat({ label, value, children }: { label: string; value: string; children?: ComponentChildren }) {
  return (
    <div class="stat">
      <dt>{label}</dt>
      <dd>
        <strong>{value}</strong>
        {children}
      </dd>
    </div>
  );
}

export function Fact({ label, children }: { label: string; children: ComponentChildren }) {
  return (
    <>
      <dt>{label}</dt>
      <dd>{children}</dd>
    </>
  );
}
