import { useRef, useState } from "preact/hooks";
import type { Answers } from "../../../src/client/index.ts";
import { useAccount } from "../account.ts";
import { moment } from "../format.ts";
import { useAction } from "../requests.ts";
import { linkTo } from "../routes.ts";
import { submitted } from "../ui/fields.tsx";
import { Code, Literal } from "../ui/literal.tsx";
import { Refused } from "../ui/states.tsx";
import { SteadyButton } from "../ui/steady-button.tsx";
import { FormInput, type Value } from "./form-input.tsx";

type Question = Answers["Elicitations"]["elicitations"][number];

/** What MCP servers are asking the signed-in user, in one session or in all. */
export function Elicitations({ session }: { session?: string }) {
  const { elicitations } = useAccount();
  const waiting = elicitations.data?.elicitations.filter((one) => session === undefined || one.session === session);
  return (
    <>
      {waiting?.map((one) => (
        <ElicitationCard key={`${one.session} ${one.call} ${one.number}`} question={one} />
      ))}
    </>
  );
}

function ElicitationCard({ question }: { question: Question }) {
  const { client, elicitations } = useAccount();
  const { server, session, call, tool, number } = question;
  const fields = question.mode === "form" ? question.fields : [];
  const [values, setValues] = useState(() => new Map<string, Value>(fields.map((one) => [one.name, one.default])));
  const form = useRef<HTMLFormElement>(null);
  const sending = useAction();
  const answer = (action: "accept" | "decline" | "cancel") =>
    sending.run(async () => {
      const given = [...values].flatMap(([name, value]) => (value === undefined ? [] : [[name, value] as const]));
      const content = action === "accept" ? Object.fromEntries(given) : undefined;
      await client.answerElicitation(session, call, number, { action, content });
      elicitations.reload();
    });

  return (
    <article class="card approval" aria-label={`Question from ${server}`} tabIndex={-1} data-item>
      <header>
        <h3>
          The MCP server <Literal text={server} /> asks
        </h3>
        <p class="small muted">
          <a href={linkTo(["sessions", session, call])}>
            {call} of {session}
          </a>{" "}
          · {tool} · expires {moment(question.expiresAt)}
        </p>
      </header>
      <form ref={form} class="stack padded" onSubmit={submitted(() => answer("accept"))}>
        <Code text={question.message} />
        {question.mode === "url" ? (
          <p>
            It wants you to open a page at <strong>{new URL(question.url).host}</strong>. Open it only if you trust that
            site:{" "}
            <a href={question.url} target="_blank" rel="noopener noreferrer">
              <Literal text={question.url} />
            </a>
          </p>
        ) : (
          <p class="small muted">Your answers go to that server. Never give it a password or a key.</p>
        )}
        {fields.map((field) => (
          <FormInput
            key={field.name}
            field={field}
            value={values.get(field.name)}
            onValue={(value) => setValues((old) => new Map(old).set(field.name, value))}
          />
        ))}
        <Refused error={sending.error} />
        <div class="row wrap">
          <SteadyButton tone="primary" disabled={sending.isBusy} onPress={() => form.current?.requestSubmit()}>
            {question.mode === "url" ? "I have opened it" : "Send"}
          </SteadyButton>
          <SteadyButton disabled={sending.isBusy} onPress={() => answer("decline")}>
            Decline
          </SteadyButton>
          <SteadyButton disabled={sending.isBusy} onPress={() => answer("cancel")}>
            Dismiss
          </SteadyButton>
        </div>
      </form>
    </article>
  );
}
