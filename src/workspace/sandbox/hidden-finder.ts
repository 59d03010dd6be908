import { basename, dirname, join } from "node:path";
import { isWithin } from "../../core/paths.ts";
import { commandWords, stopWords } from "../../core/wording/commands.ts";
import type { Launch, SandboxSetup } from "./backend.ts";
import { credentialsInGitSettings, isSecretEverywhere, valuesIn } from "./credentials.ts";
import { type Frozen, setAsideNew } from "./direct-guard.ts";
import { GitSettings } from "./git.ts";
import { History } from "./history/index.ts";
import { IndexMarks, type Marks } from "./history/index-marks.ts";
import type { HistoryView } from "./history/view.ts";
import { smallText } from "./host-paths.ts";
import { gitConfigNames } from "./protected-paths.ts";
import type { Reach } from "./reach.ts";
import { type Survey, Surveyor } from "./survey.ts";

const everyMs = 200;

/** All that one command must be kept from, as things stood when it started. */
export interface Hidden {
  survey: Survey;
  granted: ReturnType<Surveyor["granted"]>;
  history: HistoryView;
  marks: Marks[];
}

/** Finds what is hidden from each command, in the files and in git, for either backend. */
export class HiddenFinder {
  readonly git: GitSettings;
  readonly surveyor: Surveyor;
  readonly history: History;
  readonly indexMarks: IndexMarks;

  constructor(
    private readonly setup: SandboxSetup,
    private readonly reach: Reach,
    temporaryFolder: () => string,
  ) {
    this.git = new GitSettings(setup, reach);
    this.surveyor = new Surveyor(setup, reach, this.git);
    this.history = new History(setup, reach, this.surveyor, temporaryFolder);
    this.indexMarks = new IndexMarks(setup, reach, () => this.history.cache());
  }

  /** `secret` are Legato's own folders. */
  async find(launch: Launch, secret: string[]): Promise<Hidden> {
    const survey = this.surveyor.survey(launch);
    const granted = this.surveyor.granted(launch, secret);
    const history = await this.history.viewFor(launch, survey, granted.objectStores);
    const repositories = [
      ...survey.repositories.map((path) => this.reach.absolute(path)),
      ...granted.objectStores.map((path) => dirname(path)),
    ];
    const settings = repositories.flatMap((folder) => gitConfigNames.map((name) => smallText(join(folder, name))));
    launch.onRevealed?.([...history.values, ...settings.flatMap(credentialsInGitSettings)]);
    if (survey.objectStores.length > 0) this.indexMarks.recover();
    // A job cannot commit, so it does no harm if its git takes a stand-in for an edit.
    const needsMarks = history.stores.length > 0 && !launch.background;
    const marks = needsMarks ? this.indexMarks.needed(this.git.byCheckout(survey.hidden), launch.command) : [];
    return { survey, granted, history, marks };
  }

  /**
   * Looks out for what no mount can cover, since it was not there at the start: hidden files, and the hooks and settings
   * of a command that works `inPlace`. For a job, `shown` has the hashes of those that went to an approver.
   */
  guard(launch: Launch, hidden: Hidden, inPlace?: { frozen: Frozen; shown?: Set<string> }) {
    const writes = inPlace && !launch.readOnly;
    // Such a command may well have made the new hidden files itself, so they are only masked in its output.
    const onlyMasks = writes && !launch.background;
    const aside: string[] = [];
    let [exposed, isOver] = [false, false];
    const isExposed = async (now?: Survey) => {
      if (exposed || isOver || onlyMasks) return exposed;
      if (await this.exposes(launch, hidden, now ?? this.surveyor.survey(launch))) exposed = true;
      if (exposed) launch.onExcess(stopWords.appeared);
      return exposed;
    };
    const revealNew = (now: Survey) => {
      const files = this.newIn(now, hidden.survey).map((path) => this.reach.absolute(path));
      launch.onRevealed?.(
        files.flatMap((file) => valuesIn(basename(file), smallText(file))).filter(isSecretEverywhere),
      );
    };
    const look = async (isLast = false) => {
      const now = this.surveyor.survey(launch);
      const shown = launch.background ? inPlace?.shown : undefined;
      if (writes) aside.push(...setAsideNew(this.reach.root, inPlace.frozen, now, this.git, shown, !isLast));
      if (onlyMasks && isLast) revealNew(now);
      await isExposed(now);
      return now;
    };
    // On an overlay, changes are not passed on before the end, and output only after a check of its own.
    const stop = inPlace && repeat(look);
    /** Once the command has ended. Gives notes for the model. */
    const finish = async () => {
      stop?.();
      const { objectStores } = await look(true);
      isOver = true;
      const copies = writes ? hidden.history.notesOnCopies(objectStores.map((path) => this.reach.absolute(path))) : [];
      return [...(aside.length > 0 ? [commandWords.setAside(aside)] : []), ...copies];
    };
    /** Before any output is passed on. */
    const check = () => {
      if (onlyMasks && !isOver) revealNew(this.surveyor.survey(launch));
      return isExposed();
    };
    return { isExposed: check, finish };
  }

  /** Legato's own temporary folders come and go with each change, and hold nothing that is hidden. */
  private newIn(now: Survey, before: Survey): string[] {
    const known = new Set(before.hidden);
    const wasOpened = (path: string) => before.opened.some((folder) => isWithin(path, folder));
    return now.hidden.filter((path) => !known.has(path) && !wasOpened(path) && !this.setup.workspace.isReserved(path));
  }

  private async exposes(launch: Launch, { survey, granted, history }: Hidden, now: Survey): Promise<boolean> {
    if (this.newIn(now, survey).length > 0) return true;
    return !history.closed && history.exposes(await this.history.viewFor(launch, now, granted.objectStores));
  }
}

/** Does `work` again and again, with pauses that keep its cost to a fiftieth of the time, until the function returned is called. */
export function repeat(work: () => Promise<unknown>): () => void {
  let timer: NodeJS.Timeout | undefined;
  const next = (afterMs: number) => {
    timer = setTimeout(async () => {
      const startedAt = performance.now();
      await work().catch(() => {});
      if (timer) next(Math.max(everyMs, 50 * (performance.now() - startedAt)));
    }, afterMs).unref();
  };
  next(everyMs);
  return () => {
    clearTimeout(timer);
    timer = undefined;
  };
}
