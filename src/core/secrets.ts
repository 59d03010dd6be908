const SHORTEST_SECRET = 8;

/** Formats that are a credential whoever owns them. */
const FORMATS: Record<string, RegExp> = {
  // A page of a file may stop before the key does.
  private_key:
    /-----BEGIN [A-Z ]{0,30}PRIVATE KEY-----(?=[\s\S]{0,200}?[A-Za-z0-9+/]{40})(?:[\s\S]{0,16000}?-----END [A-Z ]{0,30}PRIVATE KEY-----|[\s\S]{0,8000})/g,
  api_key: /\b(?:sk-(?:ant|proj|or)-[\w-]{24,300}|sk-[A-Za-z0-9]{32,300}|[sr]k_live_\w{20,300}|AIza[\w-]{35})/g,
  access_token:
    /\b(?:gh[pousr]_[A-Za-z0-9]{36,300}|github_pat_\w{40,300}|glpat-[\w-]{20,300}|xox[abps]-[\w-]{24,300}|npm_[A-Za-z0-9]{36})/g,
};

/** Keeps credentials out of what the model reads and the journal stores. */
export class Secrets {
  private known: [placeholder: string, value: string][] = [];
  private placeholders: string[] = [];

  /** `named` are secrets whatever they are called; of `env`, only the variables that are named like one. */
  constructor(env: Record<string, string | undefined>, named: Record<string, string> = {}) {
    const variables = Object.entries(env).flatMap(([name, value = ""]): [string, string][] => {
      const password = /^[a-z+]+:\/\/[^/:@]*:([^/@]+)@/i.exec(value)?.[1];
      if (password) return [[name, password]];
      const looksSecret =
        /(KEY|TOKEN|SECRET|PASSWORD|PASSWD|CREDENTIAL|^OTEL_.*_HEADER)S?$/i.test(name) && !value.startsWith("/");
      return looksSecret ? [[name, value]] : [];
    });
    this.add([...variables, ...Object.entries(named)]);
  }

  add(secrets: [name: string, value: string][]): void {
    const known = new Set(this.known.map(([, value]) => value));
    const added = secrets
      .filter(([, value]) => value.length >= SHORTEST_SECRET && !known.has(value))
      .map(([name, value]): [string, string] => [placeholderOf(name), value]);
    // One secret may contain another.
    this.known = [...this.known, ...added].sort(([, a], [, b]) => b.length - a.length);
    this.placeholders = [...this.known.map(([placeholder]) => placeholder), ...Object.keys(FORMATS).map(placeholderOf)];
  }

  mask(text: string): string {
    const withoutKnown = this.known.reduce(
      (masked, [placeholder, value]) => masked.replaceAll(value, () => placeholder),
      text,
    );
    return Object.entries(FORMATS).reduce(
      (masked, [name, format]) => masked.replace(format, placeholderOf(name)),
      withoutKnown,
    );
  }

  /** Writing a placeholder back would destroy the secret that it stands for. */
  placeholderIn(text: string): string | undefined {
    return text.includes("[secret:") ? this.placeholders.find((placeholder) => text.includes(placeholder)) : undefined;
  }
}

export function placeholderOf(name: string): string {
  return `[secret:${name}]`;
}
