type Name = "key" | "theme" | "mode";

/** A browser may refuse storage altogether. The console then works until the page is reloaded. */
function ifAllowed<Result>(use: () => Result): Result | undefined {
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

/** Only that value, since another tab may have stored another. */
export function forget(name: Name, value: string): void {
  ifAllowed(() => {
    for (const storage of [sessionStorage, localStorage])
      if (storage.getItem(`legato.${name}`) === value) storage.removeItem(`legato.${name}`);
  });
}
