"""_core.pyi must declare what the module binds, and nothing else."""

import ast
import inspect
from pathlib import Path

import pytest

from hans_npu import _core

STUB = ast.parse(Path(_core.__file__).with_name("_core.pyi").read_text())


def declarations(scope):
    nodes = [n for n in scope.body if isinstance(n, ast.FunctionDef | ast.ClassDef | ast.AnnAssign)]
    return {node.target.id if hasattr(node, "target") else node.name: node for node in nodes}


def public(names):
    return {name for name in names if not name.startswith("_")}


def argument_count(function):
    return len(function.args.posonlyargs + function.args.args + function.args.kwonlyargs)


def bound_argument_count(function):
    """pybind11 starts each docstring with the signature, in which only arguments have a colon."""
    return function.__doc__.partition("\n")[0].partition(") -> ")[0].count(": ")


SCOPES = [(_core, STUB)] + [
    (getattr(_core, name), node)
    for name, node in declarations(STUB).items()
    if inspect.isclass(getattr(_core, name, None))
]


@pytest.mark.parametrize(("bound", "scope"), SCOPES, ids=[bound.__name__ for bound, _ in SCOPES])
def test_the_stub_matches_the_bindings(bound, scope):
    declared = declarations(scope)
    assert "__getattr__" not in declared
    assert public(declared) == public(vars(bound))
    for name, node in declared.items():
        if isinstance(node, ast.FunctionDef):
            assert argument_count(node) == bound_argument_count(getattr(bound, name)), name
