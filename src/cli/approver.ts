import { openSync } from "node:fs";
import { createInterface, type Interface } from "node:readline";
import { ReadStream } from "node:tty";
import { targetOf } from "../core/arguments.ts";
import { Unattended } from "../core/gate/approval.ts";
import type { ApprovalRequest } from "../core/policy.ts";
import type { Host, Screen } from "./host.ts";

/** Asks yes or no on the terminal, one question at a time. */
export class TerminalApprover {
  private input?: { stream: NodeJS.ReadStream; reader: Interface; lines: string[]; ended: boolean };
  private onInput = () => {};
  private turn: Promise<unknown> = Promise.resolve();

  /** `stdinIsTaken`: the prompt or the reply came through it, so answers must come from the terminal itself. */
  constructor(
    private readonly host: Host,
    private readonly screen: Screen,
    private readonly stdinIsTaken: boolean,
    private readonly whileAsking: (question: () => Promise<boolean>) => Promise<boolean>,
  ) {}

  ask = (request: ApprovalRequest): Promise<boolean> => {
    const answer = this.turn.then(() => this.whileAsking(() => this.put(request)));
    this.turn = answer.catch(() => {});
    return answer;
  };

  close(): void {
    this.input?.reader.close();
    this.input?.stream.destroy();
  }

  private async put({ call, tool, args, preview, reason, signal }: ApprovalRequest): Promise<boolean> {
    const { screen } = this;
    const input = this.open(reason);
    if (input.stream.isTTY) {
      // What was typed before the question was shown is no answer to it.
      await new Promise((resolve) => setTimeout(resolve, 20));
      input.lines.length = 0;
    }
    screen.line(`${call} ${tool} ${targetOf(args)}`.trimEnd(), "bold");
    if (preview.trim() !== "") screen.diff(preview);
    screen.write(`${reason} Allow? [y/N] `, "yellow");

    while (input.lines.length === 0 && !input.ended && !signal.aborted) {
      await new Promise<void>((resolve) => {
        this.onInput = resolve;
        signal.onabort = () => resolve();
      });
    }
    const line = input.lines.shift();
    if (line !== undefined && input.stream.isTTY) screen.clearLine();
    else screen.line(line);
    if (line === undefined) throw new Unattended(reason);
    return /^(y|yes)$/i.test(line.trim());
  }

  private open(reason: string) {
    if (this.input) return this.input;
    const stream = this.stdinIsTaken ? openTerminal(reason) : this.host.stdin;
    const input = {
      stream,
      reader: createInterface({ input: stream, terminal: false }),
      lines: [] as string[],
      ended: false,
    };
    input.reader.on("line", (line) => {
      input.lines.push(line);
      this.onInput();
    });
    for (const event of ["close", "error"]) {
      input.reader.on(event, () => {
        input.ended = true;
        this.onInput();
      });
    }
    this.input = input;
    return input;
  }
}

function openTerminal(reason: string): NodeJS.ReadStream {
  try {
    return new ReadStream(openSync(process.platform === "win32" ? "\\\\.\\CONIN$" : "/dev/tty", "r"));
  } catch {
    throw new Unattended(reason);
  }
}
