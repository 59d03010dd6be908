import { useEffect, useState } from "preact/hooks";
import { goTo } from "./routes.ts";
import { Dialog } from "./ui/dialog.tsx";
import { Icon } from "./ui/icon.tsx";

interface Destination {
  path: string;
  title: string;
  /** Typed after `g`. */
  letter: string;
}

/** None of them changes anything, so a stray key is harmless. */
export function Shortcuts({ destinations }: { destinations: Destination[] }) {
  const [isOpen, setOpen] = useState(false);
  const letters = destinations.map(({ letter }) => letter).join("");
  useEffect(() => {
    let previous = "";
    function onKey(event: KeyboardEvent) {
      const isTyping = event.target instanceof Element && event.target.closest("input, textarea, select");
      if (isTyping || document.querySelector("dialog[open]") || event.ctrlKey || event.metaKey || event.altKey) return;
      const destination = previous === "g" && destinations.find(({ letter }) => letter === event.key);
      const search = document.querySelector<HTMLElement>("main search input, main input[type=search]");
      previous = event.key;
      if (destination) goTo([destination.path]);
      else if (event.key === "j" || event.key === "k") moveFocus(event.key === "j" ? 1 : -1);
      else if (event.key === "/" && search) search.focus();
      else if (event.key === "?") setOpen(true);
      else return;
      event.preventDefault();
    }
    addEventListener("keydown", onKey);
    return () => removeEventListener("keydown", onKey);
  }, [letters]);

  const rows = [
    ...destinations.map(({ letter, title }) => ({ keys: ["g", letter], title })),
    { keys: ["j", "k"], title: "Next and previous session, call or approval" },
    { keys: ["/"], title: "Search this page's sessions, tools or calls" },
    { keys: ["Ctrl", "Enter"], title: "Send a prompt" },
    { keys: ["Esc"], title: "Close a panel" },
  ];
  return (
    <>
      <button type="button" class="button plain square keys" aria-label="Shortcuts" onClick={() => setOpen(true)}>
        <Icon name="keyboard" />
      </button>
      {isOpen && (
        <Dialog title="Shortcuts" onClose={() => setOpen(false)}>
          <ul class="list">
            {rows.map(({ keys, title }) => (
              <li key={title} class="row">
                <span class="grow">{title}</span>
                {keys.map((key) => (
                  <kbd key={key}>{key}</kbd>
                ))}
              </li>
            ))}
          </ul>
        </Dialog>
      )}
    </>
  );
}

function moveFocus(step: number): void {
  const items = [...document.querySelectorAll<HTMLElement>("main [data-item]")];
  const at = items.findIndex((item) => item.contains(document.activeElement));
  items[at < 0 ? 0 : at + step]?.focus();
}
