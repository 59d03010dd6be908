import { dirname, join, resolve } from "node:path";
import { parse } from "ini";
import type { Environment } from "../../../core/environment.ts";
import { isFile } from "../../../system/paths.ts";
import { plainText, readInputFile } from "../../../workspace/input-files.ts";
import { localPath } from "../../lock/paths.ts";
import { variableValue } from "../../lock/secrets.ts";
import { refusal } from "../download.ts";

export const PUBLIC_NPM = "https://registry.npmjs.org/";

/**
 * The user's npm settings: `npm_config_*` variables, then their `.npmrc`, then the machine's. A project's `.npmrc` is
 * not read, since it could send any of the user's variables to a host of its choice.
 */
export class NpmConfig {
  /** The environment, with npm's own proxy if it has one. */
  readonly env: Environment;
  /** The certificates in npm's `cafile`. As in npm, they replace the usual ones. */
  readonly ca: string | undefined;
  private readonly values = new Map<string, string>();

  constructor(env: Environment) {
    for (const [variable, value] of Object.entries(env)) {
      const [, key] = /^npm_config_(.+)$/i.exec(variable) ?? [];
      if (key && value) this.values.set(key.startsWith("//") ? key : key.toLowerCase().replace(/(?!^)_/g, "-"), value);
    }
    const prefix = () => this.values.get("prefix") ?? resolve(dirname(process.execPath), "..");
    this.read(this.values.get("userconfig") ?? "~/.npmrc", env);
    this.read(this.values.get("globalconfig") ?? join(prefix(), "etc", "npmrc"), env);
    const cafile = this.values.get("cafile");
    const certificates = cafile && localPath(cafile, { root: ".", env });
    this.ca = certificates && isFile(certificates) ? plainText(readInputFile(certificates), certificates) : undefined;
    const [proxy, noProxy] = [this.values.get("https-proxy") ?? this.values.get("proxy"), this.values.get("noproxy")];
    this.env = {
      ...env,
      ...(proxy && { https_proxy: proxy, http_proxy: proxy }),
      ...(noProxy && { no_proxy: noProxy }),
    };
  }

  /** It ends in a slash. */
  registryOf(packageName: string): URL {
    const scoped = packageName.startsWith("@") ? this.values.get(`${packageName.split("/")[0]}:registry`) : undefined;
    const address = (scoped ?? this.values.get("registry") ?? PUBLIC_NPM).replace(/\/*$/, "/");
    const url = /^https?:\/\//i.test(address) && URL.canParse(address) ? new URL(address) : undefined;
    if (url && !url.username && !url.password) return url;
    throw refusal("The registry in your npm settings must be an http(s) URL with no password. Correct it in ~/.npmrc.");
  }

  /** As in npm, credentials are kept under `//host/path/`, and the longest path that fits wins. */
  authorizationFor({ host, pathname }: URL): string | undefined {
    for (let place = `//${host}${pathname}`; place.length > 2; place = place.replace(/([^/]+|\/)$/, "")) {
      const [token, basic, user, password] = ["_authToken", "_auth", "username", "_password"].map((key) =>
        this.values.get(`${place}:${key}`),
      );
      if (token) return `Bearer ${token}`;
      if (basic) return `Basic ${basic}`;
      if (user && password)
        return `Basic ${Buffer.from(`${user}:${Buffer.from(password, "base64")}`).toString("base64")}`;
    }
    return undefined;
  }

  private read(path: string, env: Environment): void {
    const file = localPath(path, { root: ".", env });
    if (!isFile(file)) return;
    const expand = (text: string) =>
      text.replace(/\$\{(\w+)\??\}/g, (_, name: string) => variableValue(env, name) ?? "");
    for (const [written, value] of Object.entries(parse(plainText(readInputFile(file), file)))) {
      const key = expand(written);
      if (typeof value === "string" && value !== "" && !this.values.has(key)) this.values.set(key, expand(value));
    }
  }
}
