import { openSync } from "node:fs";
import { createInterface, type Interface } from "node:readline";
import { ReadStream } from "node:tty";
import type { Elicitor } from "../core/elicitation.ts";
import { messageOf } from "../core/errors.ts";
import { Unattended } from "../core/executor/result.ts";
import type { ApprovalAnswer, ApprovalRequest } from "../core/policy.ts";
import { askElicitation } from "./form.ts";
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
    private readonly whileAsking: <Answer>(question: () => Promise<Answer>) => Promise<Answer>,
  ) {}

  ask = async (request: ApprovalRequest): Promise<ApprovalAnswer> =>
    signed(await this.inTurn(() => this.put(request)), request);

  /** Only a terminal answers a server's question, so that `yes | legato` can approve calls but fill in no form. */
  elicit: Elicitor = (request) =>
    this.inTurn(async () => {
      const input = this.openIfTerminal();
      if (!input || request.signal.aborted) return undefined;
      const { screen } = this;
      const text = async (title: string) => {
        screen.write(`${title}: `, "yellow");
        return (await this.nextLine(input, request.signal))?.trim();
      };
      const choose = async (title: string, labels: string[], usual?: number) => {
        for (const [at, label] of labels.entries()) screen.line(`  ${at + 1}. ${label}`);
        for (;;) {
          const typed = await text(`${title} 1-${labels.length}${usual === undefined ? "" : ` [${usual + 1}]`}`);
          const picked = typed ? Number(typed) - 1 : usual;
          if (typed === undefined) return undefined;
          if (picked !== undefined && picked in labels) return picked;
        }
      };
      await this.dropEarlierKeys(input);
      return askElicitation(request, { screen, text, choose });
    });

  close(): void {
    this.input?.reader.close();
    this.input?.stream.destroy();
  }

  private inTurn<Answer>(question: () => Promise<Answer>): Promise<Answer> {
    const answer = this.turn.then(() => this.whileAsking(question));
    this.turn = answer.catch(() => {});
    return answer;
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
    if (input.stream.isTTY) await this.dropEarlierKeys(input);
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

  private async dropEarlierKeys(input: Input): Promise<void> {
    await dropTypeAhead(input.stream);
    // The reader has seen those keys too, and may hold the start of a line.
    if (!input.ended) input.reader.write("\n");
    input.lines.length = 0;
  }

  private async readLine(input: Input, { reason, signal }: ApprovalRequest): Promise<string> {
    const line = await this.nextLine(input, signal);
    if (line === undefined && !input.stream.isTTY) throw new Unattended(reason);
    return line ?? "n";
  }

  /** Nothing, once the input has ended or the signal has aborted. */
  private async nextLine(input: Input, signal: AbortSignal): Promise<string | undefined> {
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
    return line;
  }

  private openIfTerminal(): Input | undefined {
    try {
      return this.stdinIsTaken || this.host.stdin.isTTY ? this.open("") : undefined;
    } catch (error) {
      if (error instanceof Unattended) return undefined;
      throw error;
    }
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
