import { Readable, Writable } from "node:stream";
import {
  type AgentApp,
  type AgentContext,
  agent,
  type InitializeRequest,
  type InitializeResponse,
  ndJsonStream,
  PROTOCOL_VERSION,
  RequestError,
  type ResumeSessionRequest,
} from "@agentclientprotocol/sdk";
import { LegatoError } from "../core/errors.ts";
import { DEFAULT_TENANT } from "../core/session/hold.ts";
import type { SessionInfo } from "../core/store.ts";
import { isChild } from "../core/task-ids.ts";
import { newSessionId } from "../runtime/sessions.ts";
import type { Backend } from "./backend.ts";
import { Editor } from "./editor.ts";
import { protocolErrorOf } from "./endings.ts";
import { Folder, workspaceAt } from "./folder.ts";
import { listSessions, replay } from "./history.ts";
import { editorServers } from "./servers.ts";
import { EditorSession } from "./session.ts";

/** Serves one editor until it closes `input` or `signal` aborts. Every run has been cancelled and stored by the end. */
export async function serveEditor(backend: Backend, input: Readable, output: Writable, signal: AbortSignal) {
  const sessions = new Sessions(backend);
  const connection = appFor(sessions, backend).connect(ndJsonStream(Writable.toWeb(output), Readable.toWeb(input)));
  signal.addEventListener("abort", () => connection.close());
  await connection.closed;
  await sessions.closeAll();
  // Any other ending is a fault, such as a message over the size limit.
  if (!signal.aborted && !input.readableEnded) throw connection.signal.reason;
}

function appFor(sessions: Sessions, backend: Backend): AgentApp {
  const answer = async <Result>(work: () => Result | Promise<Result>): Promise<Result> => {
    try {
      return await work();
    } catch (error) {
      throw protocolErrorOf(error);
    }
  };
  return agent({ name: "legato" })
    .onRequest("initialize", ({ params }) => sessions.initialize(params))
    .onRequest("session/new", ({ params, client }) =>
      answer(async () => {
        const sessionId = newSessionId();
        return { sessionId, modes: (await sessions.open({ ...params, sessionId }, client)).modes };
      }),
    )
    .onRequest("session/load", ({ params, client }) =>
      answer(async () => {
        const { view, folder, modes } = await sessions.reopen(params, client);
        await replay(backend.store, { tenant: DEFAULT_TENANT, session: params.sessionId }, view, folder);
        return { modes };
      }),
    )
    .onRequest("session/resume", ({ params, client }) =>
      answer(async () => ({ modes: (await sessions.reopen(params, client)).modes })),
    )
    .onRequest("session/list", ({ params }) => answer(() => listSessions(backend.store, params)))
    .onRequest("session/close", ({ params }) => answer(() => sessions.close(params.sessionId)))
    .onRequest("session/set_mode", ({ params }) =>
      answer(() => sessions.named(params.sessionId).setMode(params.modeId)),
    )
    .onRequest("session/prompt", ({ params, signal }) =>
      answer(async () => ({ stopReason: await sessions.named(params.sessionId).prompt(params.prompt, signal) })),
    )
    .onNotification("session/cancel", ({ params }) => sessions.cancel(params.sessionId));
}

/** The sessions that one editor has open. */
class Sessions {
  private readonly byId = new Map<string, EditorSession>();
  private capabilities: InitializeRequest["clientCapabilities"];

  constructor(private readonly backend: Backend) {}

  /** A client that asked for another version learns of ours from the answer, and decides whether to go on. */
  initialize({ clientCapabilities }: InitializeRequest): InitializeResponse {
    this.capabilities = clientCapabilities;
    return {
      protocolVersion: PROTOCOL_VERSION,
      agentInfo: { name: "legato", title: "Legato", version: this.backend.version },
      agentCapabilities: {
        loadSession: true,
        promptCapabilities: { image: true, embeddedContext: true },
        mcpCapabilities: { http: true },
        sessionCapabilities: { list: {}, resume: {}, close: {} },
      },
      authMethods: [],
    };
  }

  named(id: string): EditorSession {
    const session = this.byId.get(id);
    if (!session) throw RequestError.sessionNotFound(id);
    return session;
  }

  /** The store learns of a new session at its first prompt, so a thread that was only opened leaves nothing behind. */
  async open(request: ResumeSessionRequest, client: AgentContext, earlier?: SessionInfo): Promise<EditorSession> {
    const { sessionId, cwd, mcpServers = [] } = request;
    const { backend } = this;
    const workspace = workspaceAt(cwd);
    if (earlier && earlier.workspace?.id !== workspace.id)
      throw new LegatoError(
        "usage",
        `Session ${sessionId} belongs to ${earlier.workspace?.root ?? "no folder"}, not ${cwd}.`,
      );
    const setup = await backend.setUp(workspace.root, earlier);
    const { warnings, ...servers } = editorServers(mcpServers);
    setup.warnings.push(...warnings);

    const replaced = this.byId.get(sessionId);
    replaced?.checkIdle();
    const editor = new Editor(client, sessionId, this.capabilities);
    const folder = new Folder(cwd, workspace, setup.masking, backend.stateFolder);
    const session = new EditorSession(backend, setup, servers, editor, folder);
    this.byId.set(sessionId, session);
    await replaced?.close();
    return session;
  }

  async reopen(request: ResumeSessionRequest, client: AgentContext): Promise<EditorSession> {
    const { sessionId: session } = request;
    const info = isChild(session)
      ? undefined
      : await this.backend.store.findSession({ tenant: DEFAULT_TENANT, session });
    if (!info) throw RequestError.sessionNotFound(session);
    return this.open(request, client, info);
  }

  cancel(id: string): void {
    this.byId.get(id)?.cancel();
  }

  async close(id: string): Promise<void> {
    const session = this.named(id);
    await session.close();
    if (this.byId.get(id) === session) this.byId.delete(id);
  }

  async closeAll(): Promise<void> {
    await Promise.all([...this.byId.values()].map((session) => session.close()));
  }
}
