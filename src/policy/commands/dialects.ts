import type { SyntaxNode } from "unbash";

/** To dash, `[[ a > b ]]` and `(( a > b ))` write a file, and `a &> b c` runs `c`. */
export function readsOtherwiseInDash(node: SyntaxNode): boolean {
  if (node.type !== "Command") return /^(TestCommand|ArithmeticCommand|AnsiCQuoted)$/.test(node.type);
  const both = node.redirects.find(({ operator }) => operator.startsWith("&"));
  return both !== undefined && node.args.some(({ pos }) => pos > both.pos);
}

/** Why Bash may find a command in this node that the parser does not, if it may. */
export function bashMayDiffer(node: SyntaxNode, text: string): string | undefined {
  // Bash joins continued lines in backticks and here-documents before it reads what they hold.
  const joins =
    node.type === "HereDocBody" ? node.parts !== undefined : node.type === "CommandExpansion" && text[0] === "`";
  if (joins && text.includes("<<") && text.includes("\\\n"))
    return "a continued line may end a nested here-document early";

  // The two disagree on where `$[…]` ends, and on whether `$${` opens an expansion.
  const quoted = node.type === "Word" && node.parts?.length === 1 && node.parts[0]?.type === "SingleQuoted";
  if (node.type === "Word" && !quoted && /\$\[|\$\$\{/.test(text)) return "$[ and $${ can be read in two ways";

  // Inside double quotes or a here-document, the single quotes of `${a:-'$(b)'}` protect nothing.
  const hides =
    node.type === "Default" &&
    node.operand.parts?.some(
      (part) => (part.type === "SingleQuoted" || part.type === "AnsiCQuoted") && /[$`]/.test(part.value),
    );
  return hides ? "a quoted substitution in a default value may still run" : undefined;
}
