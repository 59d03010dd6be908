import type { SyntaxNode, Word } from "unbash";

/**
 * Bash evaluates a variable's text when it meets the name in arithmetic, a subscript or an indirection, and text such
 * as `a[$(rm x)]` then runs a command. So these are read-only only while their variables hold numbers.
 */
export interface Evaluation {
  variables: string[];
  /** It evaluates text from somewhere other than a named variable. */
  unknown: boolean;
  assigns?: string[];
}

export const isNumber = ({ text, parts }: Word): boolean =>
  /^(-?\d+|\{\d+\.\.\d+\}|\$[?#$!])$/.test(text) || (parts?.length === 1 && parts[0]?.type === "ArithmeticExpansion");

export function evaluationIn(node: SyntaxNode): Evaluation | undefined {
  switch (node.type) {
    case "ArithmeticExpansion":
      return evaluate(node.text.slice(1));
    case "ArithmeticCommand":
      return evaluate(node.body);
    case "ArithmeticWord":
      return evaluate(node.value);
    case "ArithmeticCommandExpansion":
      return { variables: [], unknown: true };
    case "ArithmeticBinary":
      if (!/^([-+*/%&|^]|<<|>>)?=$/.test(node.operator) || node.left.type !== "ArithmeticWord") return undefined;
      return { variables: [], unknown: false, assigns: [node.left.value] };
    case "ArithmeticUnary":
      if (!/^(\+\+|--)$/.test(node.operator) || node.operand.type !== "ArithmeticWord") return undefined;
      return { variables: [], unknown: false, assigns: [node.operand.value] };
    case "TestBinary":
      return /^-(eq|ne|[lg][te])$/.test(node.operator) ? operands(node.left, node.right) : undefined;
    case "TestUnary":
      return /^-[vR]$/.test(node.operator) ? { variables: [], unknown: !/^\w+$/.test(node.operand.text) } : undefined;
    case "Slice":
      return operands(node.offset, node.length);
    case "Assignment":
      return node.index && operands(node.index);
    case "ArrayValue":
      return { variables: [], unknown: node.elements.some(({ text }) => text.startsWith("[")) };
    case "ParameterExpansion": {
      const { prefix, index, operation } = node;
      const whole = index?.text === "@" || index?.text === "*";
      const indirect = prefix === "!" && operation?.type !== "Names" && !(whole && !operation);
      const prompt = operation?.type === "Transform" && operation.operand.text === "P";
      if (indirect || prompt || operation?.type === "Unknown") return { variables: [], unknown: true };
      return index && !whole ? operands(index) : undefined;
    }
    default:
      return undefined;
  }
}

/** For expressions that the parser leaves as words, where an assignment would go unseen. */
function operands(...words: (Word | undefined)[]): Evaluation {
  const text = words.map((word) => word?.text ?? "").join(" ");
  const { variables, unknown } = evaluate(text);
  return { variables, unknown: unknown || /=|\+\+|--/.test(text) };
}

function evaluate(expression: string): Evaluation {
  const unquoted = expression.replaceAll('"', "");
  // An expansion that touches a letter or another expansion spells a name that is not written anywhere.
  const spliced = /[\w}]\$|\}\w/.test(unquoted);
  const text = unquoted.replace(/\$\{#\w+(\[[@*]\])?\}|\$[#?$!]/g, "0").replace(/\$\{([A-Za-z_]\w*)\}/g, "$1");
  const unknown = spliced || /[`'\\]|\$(?![A-Za-z_]|\(\()/.test(text) || (text.includes("[") && text.includes("="));
  return { variables: text.match(/\b[A-Za-z_]\w*/g) ?? [], unknown };
}
