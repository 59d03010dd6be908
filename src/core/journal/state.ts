import { CallLog } from "./call-log.ts";
import { Conversation } from "./conversation.ts";
import type { JournalRecord } from "./records.ts";
import { SourceLog } from "./sources.ts";

/** Everything that the journal says about a session, as three folds. The calls need nothing from the conversation. */
export class SessionState {
  readonly calls = new CallLog();
  readonly conversation = new Conversation();
  readonly sources = new SourceLog();

  fold(record: JournalRecord, time = 0): void {
    this.calls.fold(record, time);
    this.conversation.fold(record, time, this.calls);
    this.sources.fold(record, this.calls);
  }
}
