import { openSync } from "node:fs";
import { createInterface, type Interface } from "node:readline";
import { ReadStream } from "node:tty";
import { messageOf } from "../core/errors.ts";
import { Unattended } from "../core/executor/result.ts";
import type { ApprovalAnswer, ApprovalRequest } from "../core/policy.ts";
import type { Host, Screen } from "./host.ts";
import { hasHadTheirSay, parseEdits, showQuestion, signed } from "./question.ts";
import { dropTypeAhead } from "./type-ahead.ts";

interface Input {
  stream: NodeJS.ReadStream;
  reader: Interface;
  lines: string[];
  ended: boolean;
}

/** Asks on the terminal, one question at a time. */
export class TerminalApprover {
  private input?: Input;
  private onInput = () => {};
  private turn: Promise<unknown> = Promise.resolve();

  /** `stdinIsTaken`: the prompt or the reply came through it, so answers must come from the terminal itself. */
  constructor(
    private readonly host: Host,
    private readonly screen: Screen,
    private readonly stdinIsTaken: boolean,
    private readonly whileAsking: (question: () => Promise<ApprovalAnswer>) => Promise<ApprovalAnswer>,
  ) {}

  ask = (request: ApprovalRequest): Promise<ApprovalAnswer> => {
    const answer = this.turn.then(() => this.whileAsking(() => this.put(request)));
    this.turn = answer.catch(() => {});
    return answer.then((given) => signed(given, request));
  };

  close(): void {
    this.input?.reader.close();
    this.input?.stream.destroy();
  }

  private async put(request: ApprovalRequest): Promise<ApprovalAnswer> {
    const { screen } = this;
    const { scope, prefixes = [] } = request;
    if (hasHadTheirSay(request)) return { decision: "park" };
    const input = this.open(request.reason);
    showQuestion(screen, request, "v shows them");
    const wider = scope === undefined ? "" : `, s for this session or a always (${scope})`;
    screen.line(`y yes, n [note] no, e {json} edit the arguments${wider}`, "dim");
    for (const [at, choice] of prefixes.entries())
      screen.line(`s${at + 1} for this session or a${at + 1} always (${choice.scope})`, "dim");
    if (input.stream.isTTY) {
      await dropTypeAhead(input.stream);
      // The reader has seen those keys too, and may hold the start of a line.
      if (!input.ended) input.reader.write("\n");
      input.lines.length = 0;
    }
    for (;;) {
      screen.write("Allow? [y/N] ", "yellow");
      const [, word = "", rest = ""] = /^\s*([a-z]*)[\s,:]*(.*)$/is.exec(await this.readLine(input, request)) ?? [];
      const key = word.toLowerCase();
      if (["", "n", "no"].includes(key)) return { decision: "deny", note: rest };
      if (rest === "" && ["y", "yes"].includes(key)) return true;
      const prefix = prefixes.find((choice, at) => [String(at + 1), choice.prefix].includes(rest.trim()))?.prefix;
      if (scope && (rest === "" || prefix)) {
        if (["s", "session"].includes(key)) return { decision: "allow", scope: "session", prefix };
        if (["a", "always"].includes(key)) return { decision: "allow", scope: "always", prefix };
      }
      if (key === "v") screen.diff(request.preview);
      try {
        if (["e", "edit"].includes(key)) return { decision: "allow", args: parseEdits(rest) };
      } catch (error) {
        screen.line(messageOf(error));
      }
    }
  }

  private async readLine(input: Input, { reason, signal }: ApprovalRequest): Promise<string> {
    const { screen } = this;
    while (input.lines.length === 0 && !input.ended && !signal.aborted) {
      await new Promise<void>((resolve) => {
        this.onInput = resolve;
        signal.onabort = () => resolve();
      });
    }
    const line = input.lines.shift();
    if (line !== undefined && input.stream.isTTY) screen.clearLine();
    else screen.line(line);
    if (line === undefined && !input.stream.isTTY) throw new Unattended(reason);
    return line ?? "n";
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
