"""Formulas and plain text as LaTeX, for pdflatex with amsmath and amssymb, and for notebooks."""

import re
import unicodedata

from bregsym.language.operations import COMPARISONS, operation
from bregsym.language.tree import PRECEDENCE, Node, definite_matrix

_GREEK = re.compile(
    "alpha|beta|[gG]amma|[dD]elta|epsilon|zeta|eta|[tT]heta|iota|kappa|[lL]ambda|mu|nu|[xX]i|[pP]i"
    "|rho|[sS]igma|tau|[uU]psilon|[pP]hi|chi|[pP]si|[oO]mega"
)
_ESCAPES = {
    **{c: f"\\{c}" for c in "%&#_${}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "]": "{]}"},
    '"': r"\texttt{\char34}",
}
_SIGNS = {"<=": r"\le", ">=": r"\ge", "==": "=", "!=": r"\ne"}
_ATOM = 8


def text_latex(text: str) -> str:
    """`text` as one paragraph of text. A letter that pdflatex lacks is shown by its code point."""
    return "".join(map(_character, " ".join(text.split())))


def _character(c: str) -> str:
    if c in _ESCAPES:
        return _ESCAPES[c]
    if " " <= c <= "~" or ("À" <= c <= "ÿ" and unicodedata.decomposition(c)) or c in "ßÆæØø":
        return c
    return f"$\\{greek}$" if (greek := _greek(c)) else f"(U+{ord(c):04X})"


def _greek(word: str) -> str | None:
    """The command for a Greek letter, given spelled out or as itself."""
    if len(word) == 1 and (name := unicodedata.name(word, "")).startswith("GREEK"):
        word = name.split()[-1].lower().replace("lamda", "lambda")
        word = word.capitalize() if "CAPITAL" in name else word
    word = "lambda" if word == "lam" else word
    return word if _GREEK.fullmatch(word) else None


def name_latex(name: str) -> str:
    """A declared name, for math mode: `W1` gets a subscript and `mu` its letter."""
    stem, digits = re.fullmatch(r"(.*?)([0-9]*)", name, re.DOTALL).groups()  # type: ignore[union-attr]
    if greek := _greek(stem):
        stem = f"\\{greek}"
    elif not (len(stem) == 1 and stem.isascii() and stem.isalpha()):
        stem = f"\\textit{{{text_latex(stem)}}}"
    return f"{{{stem}_{{{digits}}}}}" if digits else f"{{{stem}}}" if greek else stem


def latex(node: Node) -> str:
    """A formula, for math mode."""
    args = [latex(arg) for arg in node.args]
    match node.op:
        case "number":
            return str(node)
        case "name":
            return name_latex(node.name)
        case "neg":
            return f"-{_operand(node.args[0], args[0], PRECEDENCE['*'])}"
        case "T":
            return f"{{{_operand(node.args[0], args[0], _ATOM)}}}^\\top"
        case "inv":
            return f"{{{_operand(node.args[0], args[0], _ATOM)}}}^{{-1}}"
        case "/":
            return f"\\frac{{{args[0]}}}{{{args[1]}}}"
        case "**":
            entrywise = r"\circ " if len(node.args[0].shape) == 2 else ""
            return f"{{{_operand(node.args[0], args[0], _ATOM)}}}^{{{entrywise}{args[1]}}}"
        case "+" | "-" | "*" | "@":
            return _infix(node, *args)
        case ">" if matrix := definite_matrix(node):
            return f"{latex(matrix)} \\succ 0"
        case op if op in COMPARISONS:
            return f"{args[0]} {_SIGNS.get(op, op)} {args[1]}"
    return _call(node, args)


def _operand(node: Node, text: str, level: int) -> str:
    own = PRECEDENCE["**"] if node.op in ("T", "/", "inv") else PRECEDENCE.get(node.op, _ATOM)
    bracket = own < level or (node.op == "neg" and level > PRECEDENCE["+"])
    return f"\\left({text}\\right)" if bracket else text


def _infix(node: Node, first: str, second: str) -> str:
    left, right = node.args
    level = PRECEDENCE[node.op]
    first = _operand(left, first, level + (node.op == "@" and left.op == "*"))
    second = _operand(right, second, level + 1)
    if node.op == "@":
        return f"{{{first}}}^\\top {second}" if len(left.shape) == 1 else f"{first} {second}"
    if node.op != "*":
        return f"{first} {node.op} {second}"
    if left.shape and right.shape:
        return f"{first} \\circ {second}"
    starts_with_number = second.lstrip("{")[0].isdigit() or second.startswith(r"\frac")
    return f"{first} \\cdot {second}" if starts_with_number else f"{first} \\, {second}"


def _call(node: Node, args: list[str]) -> str:
    if node.op == "where":
        test, yes, no = args
        rows = f"{yes} & \\text{{if }} {test} \\\\ {no} & \\text{{otherwise}}"
        return f"\\begin{{cases}} {rows} \\end{{cases}}"
    joined = ", ".join(args)
    if template := operation(node.op).latex:
        return template.replace("#", joined if len(args) == 1 else f"({joined})")
    return f"\\operatorname{{{node.op.removesuffix('imum')}}}\\left({joined}\\right)"
