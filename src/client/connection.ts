import type { Answers } from "../server/api.ts";

export interface ClientOptions {
  /** The server's address, without `/v1`. */
  url: string;
  /** A key or an OIDC token. A function is asked before each request, so that it can renew a token. */
  key: string | (() => string | Promise<string>);
  /** A key or a token of any other tenant is then refused. It is needed if several tenants accept the token. */
  tenant?: string;
  /** With a service key: the end user to act for. */
  user?: string;
  /** That user's roles besides `member`. The key must have them itself. */
  roles?: string[];
  fetch?: typeof fetch;
}

/** The server's refusal. A request that never reached it rejects with `fetch`'s own error instead. */
export class ApiError extends Error {
  override readonly name = "ApiError";

  constructor(
    readonly status: number,
    /** `unexpected` if the answer was not Legato's, as from a proxy. */
    readonly code: Answers["Failure"]["error"]["code"] | "unexpected",
    message: string,
    readonly retryAfterSeconds?: number,
  ) {
    super(message);
  }
}

interface Parts {
  query?: object;
  body?: object;
  headers?: Record<string, string | undefined>;
  signal?: AbortSignal;
}

export class Connection {
  constructor(private readonly options: ClientOptions) {
    // That is what a failed sign-in gives. All such visitors would share the key's own sessions.
    if ("user" in options && !options.user) throw new TypeError("user names nobody. Give a name, or leave it out.");
  }

  get renewsToken(): boolean {
    return typeof this.options.key === "function";
  }

  async send(method: string, path: string, { query = {}, body, headers = {}, signal }: Parts = {}): Promise<Response> {
    const { url, key, tenant, user, roles, fetch: ask = fetch } = this.options;
    const search = new URLSearchParams(present(query)).toString();
    const own = {
      authorization: `Bearer ${typeof key === "function" ? await key() : key}`,
      "legato-tenant": tenant,
      "legato-user": user && encodeURIComponent(user),
      "legato-roles": roles?.map(encodeURIComponent).join(),
      "content-type": body && "application/json",
    };
    const response = await ask(`${url.replace(/\/+$/, "")}/v1${path}${search && `?${search}`}`, {
      method,
      headers: present({ ...own, ...headers }),
      body: body && JSON.stringify(body),
      signal,
    });
    if (response.ok) return response;
    const failure = (await response.json().catch(() => undefined)) as Partial<Answers["Failure"]> | undefined;
    const { code = "unexpected", message = `The server answered ${response.status}.` } = failure?.error ?? {};
    throw new ApiError(response.status, code, message, Number(response.headers.get("retry-after")) || undefined);
  }
}

function present(values: object): [string, string][] {
  return Object.entries(values).flatMap(([name, value]) => (value === undefined ? [] : [[name, String(value)]]));
}
