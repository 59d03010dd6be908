import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";

/** Longer than a person takes to hold back a click that is already on its way. */
const STEADY_MS = 500;
const LOOK_MS = 100;

interface SteadyButtonProps {
  tone?: "primary" | "danger";
  disabled?: boolean;
  onPress(): void;
  children: ComponentChildren;
}

/** A button for what cannot be taken back. Just after it has appeared or moved, a click was meant for something else. */
export function SteadyButton({ tone, disabled, onPress, children }: SteadyButtonProps) {
  const button = useRef<HTMLButtonElement>(null);
  const last = useRef({ x: Number.NaN, y: Number.NaN, pageY: Number.NaN, movedAt: 0 });
  const [isSteady, setSteady] = useState(false);

  function look(): boolean {
    const { x = 0, y = 0 } = button.current?.getBoundingClientRect() ?? {};
    const [was, pageY, now] = [last.current, y + scrollY, performance.now()];
    const isNear = (one: number, other: number) => Math.abs(one - other) < 2;
    // Scrolling is the person's own doing, and leaves the button where it was on the page.
    const isStill = isNear(x, was.x) && (isNear(y, was.y) || isNear(pageY, was.pageY));
    last.current = { x, y, pageY, movedAt: isStill ? was.movedAt : now };
    const isSteadyNow = now - last.current.movedAt >= STEADY_MS;
    setSteady(isSteadyNow);
    return isSteadyNow;
  }
  useLayoutEffect(() => {
    look();
    const timer = setInterval(look, LOOK_MS);
    return () => clearInterval(timer);
  }, []);

  // Not `disabled`, which would take the keyboard's focus away.
  return (
    <button
      ref={button}
      type="button"
      class={tone ? `button ${tone}` : "button"}
      aria-disabled={disabled || !isSteady}
      onClick={() => look() && !disabled && onPress()}
    >
      {children}
    </button>
  );
}
