"""The cache of compiled code."""

import ast
from importlib.util import find_spec
from pathlib import Path

from retimbre.dsp import jit


def files_read_by(path):
    """Those from which its compiled functions take a name. A type that only annotates is not compiled in."""
    tree = ast.parse(path.read_text("utf-8"))
    functions = [one for one in tree.body if isinstance(one, ast.FunctionDef)]
    bodies = [one.body for one in functions if {"jitable", "compiled"} & {*map(ast.unparse, one.decorator_list)}]
    if not bodies:
        return
    yield path
    statements = [*(one for body in bodies for one in body), *(one for one in tree.body if isinstance(one, ast.Assign))]
    used = {node.id for one in statements for node in ast.walk(one) if isinstance(node, ast.Name)}
    for line in tree.body:
        if isinstance(line, ast.ImportFrom) and line.module.startswith("retimbre"):
            for name in (one.name for one in line.names if (one.asname or one.name) in used):
                spec = find_spec(line.module)
                yield Path((find_spec(f"{line.module}.{name}") if spec.submodule_search_locations else spec).origin)


def test_a_change_to_any_constant_that_is_compiled_in_makes_a_new_cache():
    hashed = {path for pattern in jit._SOURCES for path in jit._PACKAGE.glob(pattern)}
    read = {file for path in jit._PACKAGE.rglob("*.py") for file in files_read_by(path)}
    assert jit._PACKAGE / "score/line.py" in read and read - hashed == set()
