import type { ElicitationRequest, Elicitor } from "../../core/elicitation.ts";
import type { ApprovalAnswer, ApprovalRequest } from "../../core/policy.ts";
import { policyWords } from "../../core/wording/policy.ts";
import { askElicitation } from "../form.ts";
import { hasHadTheirSay, isShortened, showQuestion, signed } from "../question.ts";
import { type Choice, Field, Menu } from "./dialogs.ts";
import type { Ui } from "./ui.ts";

type Granting = { scope: "session" | "always"; prefix?: string };
type Reply = "once" | "writes" | "no" | "note" | "view" | Granting;

/** Asks about calls, and puts MCP servers' questions, on the interactive screen, one at a time. */
export class ScreenApprover {
  /** The user has said yes to all that only `ask` mode asks about and `edit` mode would not. */
  allowsWrites = false;
  private isEliciting = false;
  private turn: Promise<unknown> = Promise.resolve();

  /** `mayAllowWrites`: no settings file caps the mode below `edit`. */
  constructor(
    private readonly ui: Ui,
    private readonly mayAllowWrites: () => boolean,
  ) {}

  ask = async (request: ApprovalRequest): Promise<ApprovalAnswer> =>
    signed(await this.inTurn(() => this.put(request)), request);

  elicit: Elicitor = (request) => this.inTurn(() => this.putElicitation(request));

  /** A message takes the place of an answer, and the model cannot read it until the call has ended. */
  dismissElicitation(): void {
    if (this.isEliciting) this.ui.dismissGuarded();
  }

  private inTurn<Answer>(question: () => Promise<Answer>): Promise<Answer> {
    const answer = this.turn.then(question);
    this.turn = answer.catch(() => {});
    return answer;
  }

  private async putElicitation(request: ElicitationRequest) {
    const { ui } = this;
    const { signal } = request;
    // Events from before the question are still on their way to the screen.
    await new Promise(setImmediate);
    if (signal.aborted) return undefined;
    ui.view.block();
    // Only the first dialog comes unasked, and so must not take keys that were meant for the message box.
    let asked = 0;
    const choose = (title: string, labels: string[], selected?: number) => {
      const choices = labels.map((label, value) => ({ label, value }));
      const hint = asked === 0 ? "↑↓ and Enter, or a number · Esc interrupts" : undefined;
      return ui.ask(new Menu(title, choices, { selected, hint }), signal, asked++ === 0);
    };
    const text = (title: string) => ui.ask(new Field(title), signal);
    this.isEliciting = true;
    return askElicitation(request, { screen: ui.screen, choose, text, copy: (link) => ui.copy(link) }).finally(() => {
      this.isEliciting = false;
    });
  }

  private async put(request: ApprovalRequest): Promise<ApprovalAnswer> {
    const { ui } = this;
    const { signal } = request;
    if (hasHadTheirSay(request)) return { decision: "park" };
    if (this.allowsWrites && isPlainWrite(request)) return true;
    // Events from before the question are still on their way to the screen.
    await new Promise(setImmediate);
    if (signal.aborted) return false;
    ui.view.block();
    showQuestion(ui.screen, request, "choose Show all");
    const hint = "y or n, a number, or ↑↓ and Enter · Esc interrupts";
    for (;;) {
      const reply = await ui.ask(new Menu("Allow this?", this.choicesFor(request), { hint }), signal, true);
      if (reply === "view") {
        ui.view.block();
        showQuestion(ui.screen, request);
      } else if (reply === "note") {
        const note = await ui.ask(new Field("What should it do instead?"), signal);
        if (note !== undefined) return { decision: "deny", note };
      } else if (reply === undefined || reply === "no") return false;
      else {
        this.allowsWrites ||= reply === "writes";
        return { decision: "allow", ...(typeof reply === "string" ? { scope: "once" } : reply) };
      }
    }
  }

  private choicesFor(request: ApprovalRequest): Choice<Reply>[] {
    const { scope, prefixes = [], preview } = request;
    const offersWrites = isPlainWrite(request) && this.mayAllowWrites();
    const choices: (Choice<Reply> | false)[] = [
      { value: "once", label: "Yes", key: "y" },
      offersWrites && { value: "writes", label: "Yes, and allow writes for this session" },
      !offersWrites && scope !== undefined && granting("session", { scope }),
      scope !== undefined && granting("always", { scope }),
      ...prefixes.flatMap((wider) => [granting("session", wider), granting("always", wider)]),
      { value: "no", label: "No", key: "n" },
      { value: "note", label: "No, and say what to do instead" },
      isShortened(preview) && { value: "view", label: "Show all" },
    ];
    return choices.filter((choice) => choice !== false);
  }
}

function granting(lasts: Granting["scope"], { scope, prefix }: { scope: string; prefix?: string }): Choice<Reply> {
  const label = `Yes, and ${lasts === "session" ? "for this session" : "always"} allow ${scope}`;
  return { value: { scope: lasts, prefix }, label };
}

function isPlainWrite({ rule, risk, reason, approvers }: ApprovalRequest): boolean {
  return rule === "mode:ask" && risk === "write" && reason === policyWords.write && approvers === 1;
}
