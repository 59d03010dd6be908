import { existsSync } from "node:fs";
import { LegatoError } from "../../core/errors.ts";
import { Secrets } from "../../core/secrets.ts";
import type { SessionInfo, Store } from "../../core/store.ts";
import { boundariesOf } from "../../policy/boundaries.ts";
import { createEngine } from "../../policy/engine.ts";
import { isSensitive } from "../../policy/sensitive.ts";
import { loadSettings, type SettingsLayer } from "../../settings/index.ts";
import { policyViewOf } from "../../settings/workspace-view.ts";
import { stateFolder } from "../../system/state-folder.ts";
import type { Masking } from "../../trace/index.ts";
import { isDamageOrErasure } from "../../trace/reading.ts";
import { lastSettings } from "../../trace/sessions.ts";
import { ignoredByGit } from "../../workspace/git-ignored.ts";
import { type FileWorkspace, openWorkspace } from "../../workspace/index.ts";
import { LearnedSecrets } from "../../workspace/sandbox/learned-secrets.ts";
import { type Host, screensOf } from "../host.ts";
import { localUser } from "../place.ts";
import type { Settings } from "../settings.ts";

/** Hides what today's policy for a workspace hides from this user, with the policy files that a session last named. */
export async function maskingFor(host: Host, store: Store, root?: string, info?: SessionInfo): Promise<Masking> {
  const policyFiles = info ? await policyFilesOf(store, info) : [];
  let hides: ((path: string) => boolean) | undefined;
  const own = new Secrets(host.env);
  const id = info?.workspace?.id ?? (root !== undefined && existsSync(root) ? openWorkspace(root).id : undefined);
  // A command that was let read a hidden file may have left its secrets in other files.
  const secrets = id ? new LearnedSecrets(stateFolder(host.env), id, own).secrets : own;
  return {
    secrets,
    ignored: root === undefined ? undefined : (paths) => ignoredByGit({ env: host.env, workspace: { root } }, paths),
    isHidden(path) {
      hides ??= hiddenByPolicy(host, root, policyFiles);
      // A page is made to be sent on, so letting the model see a secret does not put it there.
      return isSensitive(path) || hides(path);
    },
  };
}

async function policyFilesOf(store: Store, info: SessionInfo): Promise<string[]> {
  try {
    const { policy = [] }: Settings = await lastSettings(store, info);
    return policy.filter((file) => existsSync(file));
  } catch (error) {
    if (isDamageOrErasure(error)) return [];
    throw error;
  }
}

function hiddenByPolicy(host: Host, root: string | undefined, policyFiles: string[]): (path: string) => boolean {
  try {
    const workspace = root !== undefined && existsSync(root) ? openWorkspace(root) : undefined;
    const { layers } = loadSettings({ env: host.env, workspace: workspace?.root, policyFiles });
    return hiddenByLayers(layers, workspace);
  } catch (error) {
    if (!(error instanceof LegatoError)) throw error;
    // The broken settings may be the very incident, so the rest must still be shown.
    screensOf(host).err.line(`legato: ${error.message} Until that is put right, no file's contents are shown.`);
    return () => true;
  }
}

/** What these settings hide from the local user. */
export function hiddenByLayers(layers: SettingsLayer[], workspace?: FileWorkspace): (path: string) => boolean {
  const { rules, lists } = createEngine({ layers, ...policyViewOf(workspace) });
  const [{ hides }, principal] = [boundariesOf("read-only", rules, lists), localUser()];
  return (path) => hides(path, principal);
}
