import type { ComponentChildren } from "preact";
import { useId, useLayoutEffect, useRef } from "preact/hooks";
import { useAction } from "../requests.ts";
import { Icon } from "./icon.tsx";
import { Refused } from "./states.tsx";

interface DialogProps {
  title: string;
  kind?: "drawer" | "large";
  footer?: ComponentChildren;
  /** `never`: something is under way whose result must be seen. `on purpose`: not by a click beside the dialog. */
  closes?: "never" | "on purpose";
  onClose(): void;
  children: ComponentChildren;
}

/** Open for as long as it is rendered. The browser keeps focus inside it. */
export function Dialog({ title, kind, footer, closes, onClose, children }: DialogProps) {
  const dialog = useRef<HTMLDialogElement>(null);
  const id = useId();
  useLayoutEffect(() => {
    const [element, opener] = [dialog.current, document.activeElement];
    element?.showModal();
    element?.querySelector<HTMLElement>("input[type=text]")?.focus();
    return () => {
      element?.close();
      if (opener instanceof HTMLElement) opener.focus({ preventScroll: true });
    };
  }, []);
  return (
    <dialog
      ref={dialog}
      class={kind}
      aria-labelledby={id}
      onCancel={(event) => (closes === "never" ? event.preventDefault() : onClose())}
      // A browser obeys a second Esc whatever the page says.
      onClose={() => closes === "never" && dialog.current?.showModal()}
      // The rest of the double click that opened the dialog lands beside it.
      onMouseDown={(event) => event.target === dialog.current && event.detail < 2 && !closes && onClose()}
    >
      <header>
        <h2 id={id} class="grow">
          {title}
        </h2>
        <button
          type="button"
          class="button plain square"
          aria-label="Close"
          disabled={closes === "never"}
          onClick={onClose}
        >
          <Icon name="close" />
        </button>
      </header>
      <div class="stack dialog-body">{children}</div>
      {footer && <footer>{footer}</footer>}
    </dialog>
  );
}

interface ConfirmProps extends Pick<DialogProps, "title" | "onClose" | "children"> {
  verb: string;
  act(): Promise<unknown>;
}

export function Confirm({ title, verb, act, onClose, children }: ConfirmProps) {
  const action = useAction();
  const confirm = () => action.run(() => act().then(onClose));
  const footer = (
    <>
      <button type="button" class="button" disabled={action.isBusy} onClick={onClose}>
        Not now
      </button>
      <button type="button" class="button danger" disabled={action.isBusy} onClick={confirm}>
        {verb}
      </button>
    </>
  );
  return (
    <Dialog title={title} closes={action.isBusy ? "never" : undefined} onClose={onClose} footer={footer}>
      {children}
      <Refused error={action.error} />
    </Dialog>
  );
}
