import { useLayoutEffect, useState } from "preact/hooks";
import { recall, remember } from "./storage.ts";
import { Icon } from "./ui/icon.tsx";

const THEMES = ["system", "light", "dark"] as const;

export function useTheme() {
  const [theme, setTheme] = useState(THEMES.find((name) => name === recall("theme")) ?? "system");
  useLayoutEffect(() => {
    document.documentElement.dataset.theme = theme;
  }, [theme]);
  return [theme, setTheme] as const;
}

export function ThemeButton() {
  const [theme, setTheme] = useTheme();
  const next = THEMES[THEMES.indexOf(theme) + 1] ?? "system";
  const label = `Theme: ${theme}. Switch to ${next}`;
  function change() {
    remember("theme", next, "browser");
    setTheme(next);
  }
  return (
    <button type="button" data-repeats class="button plain square" aria-label={label} title={label} onClick={change}>
      <Icon name={theme} />
    </button>
  );
}
