import { useState } from "preact/hooks";
import type { Answers } from "../../../src/client/index.ts";
import { useAccount } from "../account.ts";
import { count, originText, some } from "../format.ts";
import { useLoad } from "../requests.ts";
import { goTo, linkTo } from "../routes.ts";
import { CallDiffs } from "../session/call.tsx";
import { hasTargets, Targets } from "../session/targets.tsx";
import { Select, submitted, TextField } from "../ui/fields.tsx";
import { Code, Literal } from "../ui/literal.tsx";
import { Fact, Page, When } from "../ui/page.tsx";
import { Await, Empty, Note } from "../ui/states.tsx";

type Blame = Answers["Blame"];
type Author = NonNullable<Blame["author"]>;
type Question = Record<"workspace" | "path" | "line", string>;

const OBSTACLES: Record<NonNullable<Blame["obstacle"]>, string> = {
  gone: "an earlier version is no longer stored",
  "too-different": "the versions differ too much",
  "too-many-versions": "the file has too many versions",
};

export function BlamePage({ query }: { query: URLSearchParams }) {
  const { client } = useAccount();
  const [workspace, path, line] = [
    query.get("workspace") ?? "default",
    query.get("path") ?? "",
    query.get("line") ?? "",
  ];
  const load = async () => (path ? client.blame(workspace, path, Number(line) || undefined) : null);
  const blame = useLoad(load, query.toString());
  return (
    <Page title="Blame" about="Which call last changed a file or a line, for whom, and why.">
      <Form key={query.toString()} asked={{ workspace, path, line }} onAsk={blame.reload} />
      <Await loaded={blame}>
        {(found) =>
          found ? (
            <Finding blame={found} />
          ) : (
            <Empty icon="blame" title="Name a file">
              <p>Give its path inside the workspace. With a line, that line is followed back through every version.</p>
            </Empty>
          )
        }
      </Await>
    </Page>
  );
}

function Form({ asked, onAsk }: { asked: Question; onAsk(): void }) {
  const { me } = useAccount();
  const [question, setQuestion] = useState(asked);
  const field = (name: keyof Question) => ({
    value: question[name],
    onValue: (value: string) => setQuestion({ ...question, [name]: value }),
  });
  const isSame = JSON.stringify(question) === JSON.stringify(asked);
  return (
    <form class="card padded blame-form" onSubmit={submitted(() => (isSame ? onAsk() : goTo(["blame"], question)))}>
      <Select label="Workspace" options={[...new Set([asked.workspace, ...me.workspaces])]} {...field("workspace")} />
      <TextField label="Path" placeholder="docs/guide.md" required {...field("path")} />
      <TextField label="Line" placeholder="Any" pattern="[1-9][0-9]*" title="A number from 1" {...field("line")} />
      <button type="submit" class="button primary">
        Look up
      </button>
    </form>
  );
}

function Finding({ blame }: { blame: Blame }) {
  const { path, line, text, origin, obstacle, author, authorHidden, changedOutside } = blame;
  return (
    <section class="card padded stack" aria-label="Finding">
      <h2 class="mono">
        <Literal text={line ? `${path}:${line}` : path} />
      </h2>
      {text !== undefined && <Code text={text} />}
      {origin === "outside" && (
        <Note tone="warn">
          {author || authorHidden
            ? "Something other than Legato changed it, after the change below."
            : "No recorded change made it."}
        </Note>
      )}
      {obstacle && <Note tone="warn">It cannot be followed past the change below: {OBSTACLES[obstacle]}.</Note>}
      {origin === "legato" && changedOutside && <Note>Other lines have since been changed outside Legato.</Note>}
      {authorHidden && <Note>The change was made in a session that has not been shared with you.</Note>}
      {author && <AuthorFacts author={author} />}
      {author && "call" in author && (
        <Change session={author.session} call={author.call.call} path={author.change.path} />
      )}
    </section>
  );
}

function AuthorFacts({ author }: { author: Author }) {
  const { session, at } = author;
  if (!("call" in author)) {
    const deed = author.kind === "accepted" ? "accepted a dry run" : `${author.reverts ? "restored" : "rolled back"}`;
    return (
      <p>
        {author.by} {deed} {author.kind === "rollback" && some(author.calls)} in{" "}
        <a href={linkTo(["sessions", session])}>{session}</a>, <When at={at} />.
      </p>
    );
  }
  const { call } = author;
  const approvers = call.verdicts.flatMap(({ question }) => question?.answers.map(({ by }) => by) ?? []);
  return (
    <dl class="facts">
      <Fact label="Changed by">
        <a href={linkTo(["sessions", session, call.call])}>
          {call.call} {call.tool}
        </a>
        , <When at={at} />
      </Fact>
      <Fact label="Allowed by">
        {[
          ...call.verdicts.map(({ rule, observed, decision }) =>
            observed ? `nobody (observed only: ${rule} would ${decision})` : rule,
          ),
          ...approvers,
        ].join(", ")}
      </Fact>
      {hasTargets(call) && (
        <Fact label="Targets">
          <Targets session={session} targets={call.targets} origins={call.origins} />
        </Fact>
      )}
      {author.kind === "call" ? <ModelFacts author={author} /> : <Fact label="From">{originText(call)}</Fact>}
    </dl>
  );
}

function ModelFacts({ author }: { author: Author & { kind: "call" } }) {
  const { read, readings } = author;
  return (
    <>
      <Fact label="For">{author.user ?? "nobody named"}</Fact>
      <Fact label="Prompt">
        <bdi class="prose">{author.prompt ?? "Erased"}</bdi>
      </Fact>
      {author.steered.map(({ by, text }, at) => (
        <Fact key={at} label="Steered">
          <span class="small muted">{by} said, before this change was written:</span>
          <bdi class="prose">{text ?? "Erased"}</bdi>
        </Fact>
      ))}
      <Fact label="Model">{author.model ?? "Not known"}</Fact>
      <Fact label="Had read">
        <Literal text={read.map(({ target, tool }) => target || tool).join(", ") || "Nothing"} />
        {readings > read.length && ` and ${count(readings - read.length)} more`}
        {!author.hadReadFile && author.change.before && ". It had not read this file."}
      </Fact>
    </>
  );
}

function Change({ session, call, path }: { session: string; call: string; path: string }) {
  const { client } = useAccount();
  const detail = useLoad(() => client.call(session, call), `${session} ${call}`);
  return <Await loaded={detail}>{({ diff }) => <CallDiffs diffs={diff.filter((file) => file.path === path)} />}</Await>;
}
