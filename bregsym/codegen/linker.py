"""Copies into a generated module the library definitions that it uses, and no others."""

import ast
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path

_LIBRARY = Path(__file__).parents[1] / "runtime"


@dataclass(frozen=True)
class _Definition:
    source: str
    uses: frozenset[str]
    is_import: bool = False


def library_names() -> frozenset[str]:
    """Every name that the library may put at a module's top level."""
    return frozenset(_definitions())


def link(code: str) -> tuple[str, str]:
    """The imports and the library source that `code` needs, each definition after those it uses."""
    definitions, tree = _definitions(), ast.parse(code)
    seen = {name for statement in tree.body for name in _defined(statement)}
    needed: list[_Definition] = []

    def visit(names: frozenset[str]) -> None:
        for name in sorted(names & definitions.keys()):
            if name not in seen:
                seen.add(name)
                visit(definitions[name].uses)
                if definitions[name] not in needed:
                    needed.append(definitions[name])

    visit(_used(tree))
    imports = [d.source for d in needed if d.is_import]
    return _import_block(imports), "\n\n\n".join(d.source for d in needed if not d.is_import)


def _import_block(lines: list[str]) -> str:
    """Imports grouped and sorted as isort would."""
    plain: set[str] = set()
    members: dict[str, list[str]] = {}
    for line in lines:
        if line.startswith("from "):
            members.setdefault(line.split()[1], []).append(line.partition(" import ")[2])
        else:
            plain.add(line)
    ordered = sorted(plain) + [
        f"from {module} import {', '.join(sorted(names, key=_member_order))}"
        for module, names in sorted(members.items())
    ]
    groups: tuple[list[str], list[str]] = ([], [])
    for line in ordered:
        groups[line.split()[1].partition(".")[0] not in sys.stdlib_module_names].append(line)
    return "\n\n".join("\n".join(group) for group in groups if group)


def _member_order(name: str) -> tuple[bool, bool, str]:
    return not name.isupper(), not name[0].isupper(), name.lower()


def _used(tree: ast.AST) -> frozenset[str]:
    return frozenset(node.id for node in ast.walk(tree) if isinstance(node, ast.Name))


def _defined(statement: ast.stmt) -> list[str]:
    match statement:
        case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
            return [name]
        case ast.Assign(targets=[target]) | ast.AnnAssign(target=target):
            return sorted(_used(target))
    return []


@cache
def _definitions() -> dict[str, _Definition]:
    found: dict[str, _Definition] = {}
    for path in sorted(_LIBRARY.rglob("*.py")):
        text = path.read_text(encoding="utf-8")
        for statement in ast.parse(text).body:
            for name, definition in _read(statement, text.splitlines()).items():
                if found.setdefault(name, definition) != definition:
                    raise RuntimeError(f"the library defines {name} twice; see {path.name}")
    return found


def _read(statement: ast.stmt, lines: list[str]) -> dict[str, _Definition]:
    if isinstance(statement, ast.Import | ast.ImportFrom):
        module = getattr(statement, "module", None)
        if module and module.startswith("bregsym."):
            return {}  # One library file uses another: linking puts both in one module.
        prefix = f"from {module} import" if module else "import"
        return {
            alias.asname or alias.name: _Definition(
                f"{prefix} {ast.unparse(alias)}", frozenset(), is_import=True
            )
            for alias in statement.names
        }
    first = min(node.lineno for node in [statement, *getattr(statement, "decorator_list", [])])
    while first > 1 and lines[first - 2].startswith("#"):
        first -= 1
    source = "\n".join(lines[first - 1 : statement.end_lineno])
    return dict.fromkeys(_defined(statement), _Definition(source, _used(statement)))
