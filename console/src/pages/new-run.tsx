import { type Me, useAccount } from "../account.ts";
import { useDraft } from "../drafts.ts";
import { useAction } from "../requests.ts";
import { goTo } from "../routes.ts";
import { useStart } from "../starting.ts";
import { PromptField, Select, submitted, TextField } from "../ui/fields.tsx";
import { Page } from "../ui/page.tsx";
import { Note, Refused } from "../ui/states.tsx";

const MODES: Record<Me["mode"], string> = {
  "read-only": "It can read, and change nothing.",
  ask: "Every change waits for an approver.",
  edit: "It changes files without asking. Most commands wait for an approver.",
  auto: "It changes files and runs commands without asking, unless they are dangerous.",
};

const isPattern = (model: string) => /[*?[{]/.test(model);

export function NewRunPage() {
  const { me } = useAccount();
  const models = [...new Set([...(me.model ? [me.model] : []), ...me.models])];
  const [names, patterns] = [models.filter((name) => !isPattern(name)), models.filter(isPattern)];
  const usual = { text: "", workspace: me.hasWorkspaces ? "default" : "", model: names[0] ?? "", mode: me.mode };
  const workspaces = [...new Set(me.hasWorkspaces ? ["default", ...me.workspaces] : [])];
  const [draft, setDraft] = useDraft("new run", usual);
  const change = (part: Partial<typeof draft>) => setDraft((old) => ({ ...old, ...part }));
  // The tenant may no longer allow what was chosen for the draft.
  const workspace = ["", ...workspaces].includes(draft.workspace) ? draft.workspace : usual.workspace;
  const model = patterns.length > 0 || names.includes(draft.model) ? draft.model : usual.model;
  const mode = me.modes.includes(draft.mode) ? draft.mode : usual.mode;
  const prompt = draft.text;
  const [start, action] = [useStart(), useAction()];

  async function send() {
    if (prompt.trim() === "") return;
    const { session } = await start({ prompt, workspace: workspace || null, mode, model: model || undefined });
    setDraft(() => usual);
    goTo(["sessions", session]);
  }
  return (
    <Page title="New run" about="Calls run while the model is still writing. You can watch each one.">
      {models.length === 0 && (
        <Note tone="warn">
          This tenant has no model. Whoever runs the server can set <code>model</code> in its settings.
        </Note>
      )}
      <form class="card padded stack" onSubmit={submitted(() => action.run(send))}>
        <PromptField
          label="Prompt"
          placeholder="What should be done?"
          rows={7}
          value={prompt}
          onValue={(text) => change({ text })}
        />
        <div class="fields">
          <Select
            label="Workspace"
            value={workspace}
            onValue={(workspace) => change({ workspace })}
            options={[...workspaces, ["", "None: no file tools"]]}
          />
          <Select label="Mode" value={mode} onValue={(mode) => change({ mode })} options={me.modes} />
          {patterns.length === 0 ? (
            <Select label="Model" value={model} onValue={(model) => change({ model })} options={names} />
          ) : (
            <TextField label="Model" value={model} onValue={(model) => change({ model })} list="models" required />
          )}
          <datalist id="models">
            {names.map((name) => (
              <option key={name} value={name} />
            ))}
          </datalist>
        </div>
        <Refused error={action.error} />
        <div class="row">
          <p class="grow small muted">
            {MODES[mode]} {patterns.length > 0 && `A model may also match ${patterns.join(" or ")}.`}
          </p>
          <button type="submit" class="button primary" disabled={action.isBusy || prompt.trim() === ""}>
            Start run
          </button>
        </div>
      </form>
    </Page>
  );
}
