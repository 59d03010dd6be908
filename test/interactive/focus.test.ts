import { EventEmitter } from "node:events";
import { PassThrough } from "node:stream";
import { expect, onTestFinished, test, vi } from "vitest";
import { Menu } from "../../src/cli/interactive/dialogs.ts";
import { Ui } from "../../src/cli/interactive/ui.ts";

// Nothing on a real screen shows that a question has decided not to take the keyboard, so this runs on a fake clock.
test.each([
  ["", true, ""],
  ["ma", undefined, "may"],
])("after a long pause with %j in the message box, y answers %s and leaves %j", async (draft, answer, left) => {
  vi.useFakeTimers();
  const stdin = Object.assign(new PassThrough(), { setRawMode: () => stdin });
  const stdout = Object.assign(new PassThrough().resume(), { columns: 80, rows: 24 });
  const host = Object.assign(new EventEmitter(), { stdin, stdout, stderr: stdout, env: {} });
  const ui = new Ui(host as never, {
    interrupt() {},
    quit() {},
    rewind() {},
    shortcut: () => false,
    isRunning: () => false,
    status: () => [],
  });
  onTestFinished(() => {
    ui.close();
    vi.useRealTimers();
  });
  ui.open();

  stdin.emit("data", draft);
  const withdraw = new AbortController();
  const asked = ui.ask(new Menu("Allow this?", [{ label: "Yes", value: true, key: "y" }]), withdraw.signal, true);
  await vi.advanceTimersByTimeAsync(60_000);
  stdin.emit("data", "y");
  await vi.advanceTimersByTimeAsync(60_000);
  withdraw.abort();
  expect([await asked, ui.composer.getText()]).toEqual([answer, left]);
});
