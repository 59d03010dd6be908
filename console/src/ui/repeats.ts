/**
 * One gesture does one thing. The first click or key press may put another button under the pointer or the focus, so the
 * rest of a double click and the repeats of a held key go nowhere. A button with `data-repeats` takes every click.
 */
export function ignoreRepeats(): void {
  const ignore = (event: Event) => {
    event.preventDefault();
    event.stopPropagation();
  };
  const isIn = ({ target }: Event, selector: string) => target instanceof Element && target.closest(selector) !== null;
  addEventListener(
    "click",
    (event) => event.detail > 1 && isIn(event, "a, button:not([data-repeats])") && ignore(event),
    { capture: true },
  );
  addEventListener(
    "keydown",
    (event) => {
      const breaksLine = isIn(event, "textarea") && !event.ctrlKey && !event.metaKey;
      const acts = event.key === "Escape" || (event.key === "Enter" && !breaksLine);
      if (event.repeat && (acts || (event.key === " " && isIn(event, "button")))) ignore(event);
    },
    { capture: true },
  );
}
