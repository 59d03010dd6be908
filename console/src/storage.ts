type Name = "key" | "theme" | "signed-out" | "signed-in-after" | "tokens" | "sso-attempt" | "sso-after";

/** A browser may refuse storage altogether. The console then works until the page is reloaded. */
export function ifAllowed<Result>(use: () => Result): Result | undefined {
  try {
    return use();
  } catch {
    return undefined;
  }
}

export function recall(name: Name): string | undefined {
  const item = `legato.${name}`;
  return ifAllowed(() => sessionStorage.getItem(item) ?? localStorage.getItem(item)) ?? undefined;
}

export function remember(name: Name, value: string, where: "tab" | "browser"): void {
  ifAllowed(() => {
    sessionStorage.removeItem(`legato.${name}`);
    (where === "tab" ? sessionStorage : localStorage).setItem(`legato.${name}`, value);
  });
}

/** With `only`, a different value that another tab has stored is kept. */
export function forget(name: Name, { only, where }: { only?: string; where?: "tab" } = {}): void {
  ifAllowed(() => {
    for (const storage of where === "tab" ? [sessionStorage] : [sessionStorage, localStorage])
      if (only === undefined || storage.getItem(`legato.${name}`) === only) storage.removeItem(`legato.${name}`);
  });
}
