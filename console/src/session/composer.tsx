import { useState } from "preact/hooks";
import { type Me, useAccount } from "../account.ts";
import { useAction } from "../requests.ts";
import { useStart } from "../starting.ts";
import { PromptField, Select, submitted } from "../ui/fields.tsx";
import { Refused } from "../ui/states.tsx";

interface ComposerProps {
  session: string;
  /** The session's own. */
  mode: Me["mode"];
  isGoing: boolean;
  onSent(): void;
}

/** Steers a run that is going, and otherwise starts the session's next. */
export function Composer({ session, mode, isGoing, onSent }: ComposerProps) {
  const { client, me } = useAccount();
  const [text, setText] = useState("");
  const [chosen, choose] = useState<Me["mode"]>();
  const [start, action] = [useStart(), useAction()];
  async function send() {
    if (text.trim() === "") return;
    await (isGoing ? client.steer(session, text) : start({ session, prompt: text, mode: chosen })).finally(onSent);
    setText((now) => (now === text ? "" : now));
  }
  return (
    <form class="stack" onSubmit={submitted(() => action.run(send))}>
      <Refused error={action.error} />
      <div class="card composer">
        <PromptField
          label={isGoing ? "Steer" : "Follow-up"}
          placeholder={isGoing ? "Steer the run. Calls that have not started are skipped." : "Follow up…"}
          rows={1}
          value={text}
          onValue={setText}
        />
        {!isGoing && <Select label="Mode" isInline value={chosen ?? mode} onValue={choose} options={me.modes} />}
        <button type="submit" class="button primary" disabled={action.isBusy || text.trim() === ""}>
          {isGoing ? "Steer" : "Send"}
        </button>
      </div>
    </form>
  );
}
