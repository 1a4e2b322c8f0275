"""Python identifiers for one module: the user's own wherever they are safe."""

import keyword
import re

from bregsym.codegen.linker import runtime_names
from bregsym.language.problem import Problem

RESERVED = frozenset(
    {"self", "data", "sizes", "dtype", "tight", "point", "anchor", "linear", "gradient", "tau"}
    | {"out", "FORMAT", "PROBLEM", "SHAPES", "BLOCKS", "STEP_DATA"}
    | {"Objective", "Geometry", "Proxes", "Blocks", "Batches"}
    | {"Update", "Step", "STAGES", "move", "stage"}
)
"""Names that generated code may spell out. Any other name in it comes from `Names`."""

# Listed, since the interpreter's own set differs between versions and the output must not.
_BUILTINS = (
    *("abs", "all", "any", "bool", "dict", "enumerate", "float", "int", "isinstance", "len"),
    *("list", "max", "min", "next", "pow", "range", "reversed", "round", "slice", "sorted", "str"),
    *("sum", "tuple", "type", "zip", "ArithmeticError", "ValueError", "TypeError"),
)


class Names:
    """`names["lambda"]` is the identifier of a declared name; `fresh` makes the generator's own."""

    def __init__(self, problem: Problem) -> None:
        self._taken = {*keyword.kwlist, *_BUILTINS, *RESERVED, *runtime_names(), "_"}
        unsafe = {n for n in problem.declared if n in self._taken or n.startswith("_")}
        self._taken.update(problem.declared)
        self._own = {n: self.fresh(n) if n in unsafe else n for n in problem.declared}
        self._shared: dict[str, str] = {}

    def __getitem__(self, name: str) -> str:
        return self._own[name]

    def fresh(self, hint: str) -> str:
        """An identifier like `hint` that nothing else in the module has."""
        stem = re.sub(r"\W+", "_", hint).strip("_")[:40]
        stem = stem if stem.isidentifier() else f"v{stem}"
        candidate, number = stem, 1
        while candidate in self._taken:
            number += 1
            candidate = f"{stem}_{number}"
        self._taken.add(candidate)
        return candidate

    def local(self, hint: str) -> str:
        """Like `fresh`, but the same each time: for a local that many functions have."""
        if hint not in self._shared:
            self._shared[hint] = self.fresh(hint)
        return self._shared[hint]
