import { Console } from "node:console";
import { Writable } from "node:stream";
import { openWorkspace } from "../../workspace/index.ts";
import { type Host, screensOf } from "../host.ts";
import { type PlaceFlags, placeOf, withStore } from "../place.ts";
import { App, type AppFlags } from "./app.ts";

const SIGNALS = { SIGHUP: 129, SIGINT: 130, SIGTERM: 143 };

/** Bare `legato` on a terminal. */
export function interact(host: Host, prompt: string, flags: AppFlags & PlaceFlags): Promise<number> {
  return withStore(host, flags, async (store) => {
    const { workspace = host.cwd(), info } = await placeOf(host, store, flags);
    const app = new App(host, store, openWorkspace(workspace).root, flags);
    const { ui, conversation } = app;
    // Ctrl-C in an editor is meant for the editor.
    const onSignal = (code: number) => () => (ui.isHandedOver && code === SIGNALS.SIGINT) || app.quit(code);
    const listeners = Object.entries(SIGNALS).map(([signal, code]) => [signal, onSignal(code)] as const);
    const { console } = globalThis;
    // What a tool pack logs would otherwise land in the middle of the live lines.
    const log = new Writable({ write: (text, _encoding, done) => done(void ui.screen.write(String(text))) });
    globalThis.console = new Console(log);
    for (const [signal, listener] of listeners) host.on(signal, listener);
    try {
      ui.open();
      return await app.converse(prompt, info);
    } finally {
      ui.display.gap();
      ui.close();
      globalThis.console = console;
      await conversation.wiring?.runtime.close();
      for (const [signal, listener] of listeners) host.off(signal, listener);
      const { session } = conversation;
      if (session) screensOf(host).err.line(`Come back with \`legato --session ${session}\`.`, "dim");
    }
  });
}
