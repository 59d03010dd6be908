import { type KeyId, matchesKey } from "@mariozechner/pi-tui";
import { oneLine } from "../../core/text.ts";
import type { App } from "./app.ts";
import { Menu } from "./dialogs.ts";
import { cycleMode } from "./modes.ts";

interface Shortcut {
  key: KeyId;
  /** It leaves an open question as it is. */
  whileAsking?: boolean;
  run(app: App): unknown;
}

const SHORTCUTS: Shortcut[] = [
  { key: "shift+tab", whileAsking: true, run: cycleMode },
  { key: "ctrl+o", whileAsking: true, run: ({ ui }) => ui.view.expand() },
  { key: "ctrl+r", run: searchHistory },
  { key: "ctrl+g", run: editMessage },
];

export function shortcutFor(key: string, isAsking: boolean): Shortcut | undefined {
  return SHORTCUTS.find((shortcut) => matchesKey(key, shortcut.key) && (shortcut.whileAsking || !isAsking));
}

async function searchHistory({ ui, history }: App): Promise<void> {
  const entries = history.read().reverse();
  if (entries.length === 0) return ui.view.note("There are no earlier messages here.", "dim");
  const choices = entries.map((entry) => ({ value: entry, label: oneLine(entry, ui.display.width - 6), words: entry }));
  const menu = new Menu("Search earlier messages:", choices, { searches: true });
  const found = await ui.ask(menu, new AbortController().signal);
  if (found !== undefined) ui.composer.replace(found);
}

async function editMessage({ ui }: App): Promise<void> {
  const edited = await (await import("./editor.ts")).editText(ui, ui.composer.getExpandedText());
  if (edited !== undefined) ui.composer.replace(edited);
}
