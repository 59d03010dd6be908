const SED_REGEX = String.raw`/(?:\\.|\[(?!\^?\])(?:\[:\w+:\]|[^\]\[/\n])+\]|[^/\\\[\n])*/I?`;
const SED_ADDRESS = String.raw`(?:\d+(?:~\d+)?|\$|\+\d+|${SED_REGEX})`;

/** Whether a sed script holds only commands that print: no `w`, no `e`, nothing unfamiliar. */
export function sedOnlyPrints(script: string): boolean {
  const command = new RegExp(String.raw`[\s;]*(?:${SED_ADDRESS}(?:, *${SED_ADDRESS})?)? *!? *(.|$)`, "y");
  for (let at = 0; at < script.length; ) {
    command.lastIndex = at;
    const name = command.exec(script)?.[1];
    if (name === undefined) return false;
    at = command.lastIndex;
    if (name === "s" || name === "y") {
      const end = substitutionEnd(script, at);
      if (end === undefined) return false;
      at = end;
    } else if (!"{}pPdDnNgGhHxlqQz=".includes(name)) return false;
  }
  return true;
}

function substitutionEnd(script: string, start: number): number | undefined {
  const mark = script.charAt(start);
  if (!/^[/|#,@!%~]$/.test(mark)) return undefined;
  // Seds disagree on whether a delimiter inside brackets ends the pattern, so that form is not accepted.
  const bracket = String.raw`\[(?!\^?\])(?:\[:\w+:\]|[^\]\[${mark}\n])+\]`;
  const pattern = String.raw`(?:\\.|${bracket}|[^${mark}\\\[\n])*`;
  const whole = new RegExp(
    String.raw`[${mark}]${pattern}[${mark}](?:\\.|[^${mark}\\\n])*[${mark}][gpiImM\d]* *(?=[;}\n]|$)`,
    "y",
  );
  whole.lastIndex = start;
  return whole.test(script) ? whole.lastIndex : undefined;
}

/**
 * Whether an awk program can only print. Telling a regular expression from a division takes a full parser, so
 * strings are not skipped: any `>` after a `print` counts as a redirect, and any single `|` as a pipe, unless it
 * stands in the pattern that opens the program.
 */
export function awkOnlyPrints(program: string): boolean {
  const body = program.replace(/^\s*!?\/[^/\\[\n]*\//, "");
  const printing = body.indexOf("print");
  if (printing >= 0 && body.includes(">", printing)) return false;
  return !/system|getline|ARGV|SYMTAB|extension|@|\\\r?\n|\|/.test(body.replaceAll("||", ""));
}
