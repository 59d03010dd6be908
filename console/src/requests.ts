import { useCallback, useEffect, useRef, useState } from "preact/hooks";
import { ApiError } from "../../src/client/index.ts";

const RETRY_MS = 2000;

export interface Loaded<Data> {
  /** Kept while it is loaded again, and if that fails. */
  data?: Data;
  error?: unknown;
  reload(): void;
}

export function messageOf(error: unknown): string {
  if (error instanceof TypeError) return "The server cannot be reached. Check that it is running.";
  return error instanceof Error ? error.message : String(error);
}

/** Whether asking again, unchanged, could succeed. */
export function isTransient(error: unknown): boolean {
  return !(error instanceof ApiError) || error.status === 429 || error.status > 500;
}

/** Loads now, whenever `subject` changes, and every `everyMs` while the tab is in view. */
export function useLoad<Data>(load: () => Promise<Data>, subject = "", everyMs?: number): Loaded<Data> {
  const [state, setState] = useState<{ subject: string; data?: Data; error?: unknown }>({ subject });
  const [attempt, setAttempt] = useState(0);
  const latest = useRef(load);
  latest.current = load;

  useEffect(() => {
    let isWanted = true;
    let timer: number | undefined;
    const later = (ms: number) => {
      timer = window.setTimeout(() => (document.hidden ? later(500) : void ask()), ms);
    };
    async function ask() {
      try {
        const data = await latest.current();
        if (!isWanted) return;
        setState({ subject, data });
        if (everyMs) later(everyMs);
      } catch (error) {
        if (!isWanted) return;
        setState((old) => ({ subject, data: old.subject === subject ? old.data : undefined, error }));
        const askedMs = error instanceof ApiError ? (error.retryAfterSeconds ?? 0) * 1000 : 0;
        const waitMs = isTransient(error) ? Math.max(askedMs, RETRY_MS) : everyMs;
        if (waitMs) later(waitMs);
      }
    }
    void ask();
    return () => {
      isWanted = false;
      clearTimeout(timer);
    };
  }, [subject, attempt, everyMs]);

  const reload = useCallback(() => setAttempt((count) => count + 1), []);
  return state.subject === subject ? { data: state.data, error: state.error, reload } : { reload };
}

interface Action {
  isBusy: boolean;
  error?: unknown;
  /** Does nothing while earlier work is under way. */
  run(work: () => Promise<unknown>): void;
}

export function useAction(): Action {
  const [state, setState] = useState<Omit<Action, "run">>({ isBusy: false });
  const isRunning = useRef(false);
  async function run(work: () => Promise<unknown>) {
    if (isRunning.current) return;
    isRunning.current = true;
    setState({ isBusy: true });
    try {
      await work();
      setState({ isBusy: false });
    } catch (error) {
      setState({ isBusy: false, error });
    } finally {
      isRunning.current = false;
    }
  }
  return { ...state, run };
}
